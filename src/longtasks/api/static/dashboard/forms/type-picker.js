// Choosing a task type and filling in its arguments, for a task or for a job.

import { h } from "../../shared/dom.js";
import { field, select } from "./forms.js";
import { empty } from "../parts.js";
import { needsFiles, schemaFields } from "./schema-fields.js";

export const noTypes = () =>
  h(
    "div.card",
    empty(
      "No task types",
      "Register a function with ",
      h("code", "@tasks.task"),
      ", and restart the server.",
    ),
  );

/** `uploads(type)` says whether files can be sent to a type, and `whyNot` is shown if they must. */
export function typePicker(types, { chosen, values, uploads = () => false, whyNot }) {
  const names = types.map((type) => type.name);
  if (values && !names.includes(chosen)) names.push(chosen); // a job's type that this build lacks
  const picker = select(
    names.map((name) => [name, name]),
    chosen,
    { onchange: show },
  );
  const area = h("div.stack");
  let read;

  function show() {
    const type = types.find(({ name }) => name === picker.value);
    if (!type) {
      read = () => values;
      return area.replaceChildren(h("p.notice", "This server does not have this task type."));
    }
    const files = uploads(type);
    const made = schemaFields(type.args_schema, {
      values: type.name === chosen ? values : {},
      files,
    });
    const blocked = needsFiles(type) && !files;
    read = made.read;
    picker.setCustomValidity(blocked ? whyNot : "");
    const body = blocked
      ? h("p.notice", whyNot)
      : h("fieldset", h("legend", "Arguments"), h("div.fields", made.fields));
    area.replaceChildren(...(type.description ? [h("p.muted.prose", type.description)] : []), body);
  }

  show();
  return {
    element: [field("Task type", picker), area],
    read: () => ({ name: picker.value, args: read() }),
  };
}
