// The form that starts a task of any type.

import { base, get, path, post } from "../../shared/api.js";
import { Client } from "../../client/client.js";
import { h } from "../../shared/dom.js";
import { field, form, input, typed } from "../forms/forms.js";
import { heading } from "../parts.js";
import { noTypes, typePicker } from "../forms/type-picker.js";

export async function startForm(query) {
  const { items: types } = await get("/ops/task-types");
  return h(
    "div.stack.narrow",
    heading("Start a task"),
    types.length ? build(types, query) : noTypes(),
  );
}

function build(types, query) {
  const picker = typePicker(types, {
    chosen: query.get("name"),
    uploads: (type) => type.exposed,
    whyNot:
      "This type needs a file, and only a type with expose=True takes uploads. Start it from Python.",
  });
  const options = {
    delay: input({ placeholder: "10m" }),
    priority: input({ type: "number", step: 1 }),
    owner: input(),
  };
  const more = h(
    "details",
    h("summary", "Options"),
    h(
      "div.fields",
      field("Delay", options.delay, "Blank starts it now."),
      field("Priority", options.priority, "Higher goes first."),
      field("Owner", options.owner, "Who may see it, beside admins."),
    ),
  );
  return form([picker.element, more], h("button.primary", "Start"), async () => {
    const given = Object.entries(options).map(([name, control]) => [name, typed(control)]);
    const { id } = await start(
      picker.read(),
      given.filter(([, value]) => value !== null),
    );
    location.hash = path`/tasks/${id}`;
  });
}

async function start({ name, args }, options) {
  if (
    !Object.values(args)
      .flat()
      .some((value) => value instanceof File)
  ) {
    return post("/tasks", { name, args, ...Object.fromEntries(options) });
  }
  // Only the clients' route takes uploads, and it has no options.
  if (options.length) throw new Error("A task with a file cannot have options. Clear them.");
  const handle = await new Client({ base, patience: 0, streams: 0 }).start(name, args);
  handle.stop();
  return handle;
}
