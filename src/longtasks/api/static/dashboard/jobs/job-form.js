// The form that creates or edits a job.

import { toast } from "../actions.js";
import { get, post, send } from "../../shared/api.js";
import { h } from "../../shared/dom.js";
import { json } from "../format.js";
import { field, form, input, select, typed } from "../forms/forms.js";
import { MISSED, OVERLAP, jobRoute } from "./job-parts.js";
import { buttonLink, heading, link } from "../parts.js";
import { scheduleFields } from "./schedule-fields.js";
import { noTypes, typePicker } from "../forms/type-picker.js";

export async function jobForm(_, name) {
  const [{ items: types }, job] = await Promise.all([
    get("/ops/task-types"),
    name && get(jobRoute({ name })),
  ]);
  const declared =
    job && job.source !== "api" && "Your changes hold until this job's declaration changes.";
  return h(
    "div.stack.narrow",
    heading(job ? `Edit ${job.name}` : "New job", {
      above: link("Jobs", "/jobs"),
      below: declared,
    }),
    types.length || job ? build(types, job) : noTypes(),
  );
}

function build(types, job) {
  const controls = {};
  const add = (name, label, control, hint) => field(label, (controls[name] = control), hint);
  const text = (name, label, attributes, hint) =>
    add(name, label, input({ value: job?.[name], ...attributes }), hint);
  const whyNot = "This type needs a file, which a job cannot give it. Pick another.";
  const picker = typePicker(types, { chosen: job?.task, values: job?.args, whyNot });
  const schedule = scheduleFields(job);
  const ofTheType = { placeholder: "The task type's" };
  const fields = [
    h(
      "div.fields",
      text("name", "Name", { required: true, readonly: Boolean(job) }),
      text("title", "Title", {}, "Optional."),
    ),
    picker.element,
    schedule.element,
    h(
      "details",
      h("summary", "More options"),
      h(
        "div.fields",
        add("missed", "Runs missed in downtime", select(Object.entries(MISSED), job?.missed)),
        add(
          "overlap",
          "If the last run is unfinished",
          select(Object.entries(OVERLAP), job?.overlap),
        ),
        text("timeout", "Timeout", ofTheType, "Seconds, or such as 5m."),
        text("retries", "Retries", { ...ofTheType, type: "number", min: 0 }),
        text("retry_delay", "Retry delay", ofTheType),
        text("disable_after", "Pause after failures in a row", {
          type: "number",
          min: 1,
          placeholder: "Never",
        }),
        add(
          "serial",
          "Serial",
          input({ type: "checkbox", checked: job?.serial }),
          "Serial jobs run one at a time.",
        ),
      ),
    ),
  ];

  function read() {
    const { name: task, args } = picker.read();
    const values = Object.entries(controls).map(([name, control]) => [name, typed(control)]);
    return { ...Object.fromEntries(values), ...schedule.read(), task, args };
  }

  const atFirst = job && read();
  const buttons = [
    h("button.primary", job ? "Save" : "Create"),
    buttonLink("Cancel", job ? jobRoute(job) : "/jobs"),
  ];
  return form(fields, buttons, async () => {
    // Only what was changed, so that this undoes nobody else's edit and moves no due time.
    const changes = Object.entries(read()).filter(
      ([name, value]) => json(value) !== json(atFirst?.[name] ?? null),
    );
    const body = Object.fromEntries(changes);
    const saved = await (job ? send("PATCH", jobRoute(job), body) : post("/jobs", body));
    toast(`Saved ${saved.name}.`);
    location.hash = jobRoute(saved);
  });
}
