// A job's schedule, with a preview of its next times.

import { post } from "../../shared/api.js";
import { h } from "../../shared/dom.js";
import { moment, relative, secondsBetween, wallTime } from "../format.js";
import { byField, field, input, mistake, select, typed } from "../forms/forms.js";
import { differing } from "./job-edits.js";
import { LABELS } from "./job-parts.js";

const KINDS = [
  ["every", "At an interval"],
  ["cron", "By a cron line"],
];
const COUNT_FROM = [
  ["schedule", "The schedule"],
  ["finish", "The last finish"],
  ["success", "The last success"],
];

/** `missed` is the form's control for that option, which bears on the next times too. */
export function scheduleFields(job, missed) {
  // `start_at` may also be a wait, such as "0s".
  const local = (time) => (/^\d{4}-/.test(time) ? wallTime(time, job.timezone) : time);
  const text = (name, value, attributes) => input({ name, value, ...attributes });
  const kind = select(KINDS, job?.cron ? "cron" : "every");
  const every = text("every", job?.every, { placeholder: "15m" });
  const cron = text("cron", job?.cron, { placeholder: "30 2 * * 1-5" });
  const timezone = text("timezone", job?.timezone ?? "UTC", { list: "zones", required: true });
  const countFrom = select(COUNT_FROM, job?.count_from, { name: "count_from" });
  const start = text("start_at", local(job?.start_at));
  const end = text("end_at", local(job?.end_at));
  const preview = h("div.preview", { role: "status", "aria-label": "Next times" });
  const zones = ["UTC", ...Intl.supportedValuesOf("timeZone")].map((value) =>
    h("option", { value }),
  );
  const labelled = (control, hint) => field(LABELS[control.name], control, hint);
  const element = h(
    "fieldset",
    { oninput: changed },
    h("legend", "Schedule"),
    h(
      "div.fields",
      field("Repeats", kind),
      labelled(every, "Such as 90s, 1h30m, 7d or P1M."),
      labelled(cron, "Minute, hour, day, month, weekday."),
      labelled(timezone),
      labelled(countFrom),
      labelled(start, "Optional. Such as 2030-01-31 09:00, in that zone; or a wait such as 0s."),
      labelled(end, "Optional. Such as 2030-12-31 18:00, in that zone."),
    ),
    h("datalist", { id: "zones" }, zones),
    preview,
  );

  function read() {
    const byCron = kind.value === "cron";
    return {
      every: byCron ? null : typed(every),
      cron: byCron ? typed(cron) : null,
      count_from: byCron ? "schedule" : countFrom.value,
      timezone: typed(timezone),
      start_at: typed(start),
      end_at: typed(end),
    };
  }

  const atFirst = job ? read() : {};

  function changes() {
    const now = read();
    // The server would take a blank for its default.
    for (const control of [kind.value === "cron" ? cron : every, timezone])
      if (!now[control.name]) throw mistake(control, "Fill this in: the schedule needs it.");
    const names = differing(atFirst, now);
    // The times are in the zone as it is typed, so they go together.
    if (names.includes("timezone")) names.push("start_at", "end_at");
    if (names.some((name) => name.endsWith("_at"))) names.push("timezone");
    return Object.fromEntries(names.map((name) => [name, now[name]]));
  }

  async function nextTimes() {
    const { count_from, timezone } = read();
    try {
      const asked = { ...changes(), missed: missed.value, job: job?.name ?? "" };
      const { times } = await post("/jobs/preview", asked);
      if (!times.length) return [h("p.bad", "This schedule has no more times. Move its end.")];
      // The first may be the server's present, and our estimate of its clock can lag by 3 s.
      const isDue = (time) => secondsBetween(time) > (time === times[0] ? -3 : -1);
      const soon = (time) => (isDue(time) ? "at once" : relative(time));
      const item = (time) => h("li", moment(time, timezone), " ", h("span.muted", soon(time)));
      const title = [
        "Next times",
        count_from !== "schedule" && ", at the earliest",
        job?.paused && ", if it is resumed",
      ];
      return [h("strong", title), h("ol", times.map(item))];
    } catch (error) {
      if (error.status === 422)
        return byField(element, error.message).map(([, words]) => h("p.bad", words));
      return [
        h(
          "p.muted",
          error.control ? "Type a schedule to see its next times." : "No times can be shown now.",
        ),
      ];
    }
  }

  let timer;

  function changed() {
    for (const [control, belongsTo] of [
      [every, "every"],
      [countFrom, "every"],
      [cron, "cron"],
    ]) {
      control.parentElement.hidden = kind.value !== belongsTo;
      control.required = kind.value === belongsTo;
    }
    clearTimeout(timer);
    const mine = (timer = setTimeout(async () => {
      const shown = await nextTimes();
      if (mine === timer) preview.replaceChildren(...shown);
    }, 250));
  }

  missed.oninput = changed;
  changed();
  return { element, changes };
}
