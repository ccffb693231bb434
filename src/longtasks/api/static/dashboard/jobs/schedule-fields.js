// A job's schedule, with a preview of its next times.

import { post } from "../../shared/api.js";
import { h } from "../../shared/dom.js";
import { json, moment, relative } from "../format.js";
import { field, input, select, typed } from "../forms/forms.js";

const KINDS = [
  ["every", "At an interval"],
  ["cron", "By a cron line"],
];
const COUNT_FROM = [
  ["schedule", "The schedule"],
  ["finish", "The last finish"],
  ["success", "The last success"],
];

export function scheduleFields(job) {
  const kind = select(KINDS, job?.cron ? "cron" : "every");
  const every = input({ value: job?.every, placeholder: "15m" });
  const cron = input({ value: job?.cron, placeholder: "30 2 * * 1-5" });
  const timezone = input({ value: job?.timezone ?? "UTC", list: "zones", required: true });
  const countFrom = select(COUNT_FROM, job?.count_from);
  const start = input({ value: job?.start_at });
  const end = input({ value: job?.end_at });
  const preview = h("div.preview", { role: "status", "aria-label": "Next times" });
  const zones = ["UTC", ...Intl.supportedValuesOf("timeZone")].map((value) =>
    h("option", { value }),
  );
  const element = h(
    "fieldset",
    { oninput: changed },
    h("legend", "Schedule"),
    h(
      "div.fields",
      field("Repeats", kind),
      field("Every", every, "Such as 90s, 1h30m, 7d or P1M."),
      field("Cron", cron, "Minute, hour, day, month, weekday."),
      field("Time zone", timezone),
      field("Counted from", countFrom),
      field("First run", start, "Optional. A time, or a wait such as 0s."),
      field("Ends", end, "Optional. Such as 2030-01-31T09:00Z."),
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
      timezone: typed(timezone) ?? "UTC",
      start_at: typed(start),
      end_at: typed(end),
    };
  }

  const atFirst = json(read());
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
      const unchanged = job?.every && json(read()) === atFirst; // it keeps its rhythm
      const shown = await nextTimes({ ...read(), ...(unchanged && { start_at: job.next_run_at }) });
      if (mine === timer) preview.replaceChildren(...shown);
    }, 250));
  }

  changed();
  return { element, read };
}

async function nextTimes({ count_from, ...timing }) {
  if (!timing.every && !timing.cron)
    return [h("p.muted", "Type a schedule to see its next times.")];
  try {
    const { times } = await post("/jobs/preview", timing);
    if (!times.length) return [h("p.bad", "This schedule has no more times. Move its end.")];
    const item = (time) =>
      h("li", moment(time, timing.timezone), " ", h("span.muted", relative(time)));
    const title = count_from === "schedule" ? "Next times" : "Next times, at the earliest";
    return [h("strong", title), h("ol", times.map(item))];
  } catch (error) {
    return [h("p.bad", error.message.replace(/^Preview: /, ""))];
  }
}
