// The first view: counts, throughput, queues, workers and task types.

import { pauseAction } from "./actions.js";
import { get, path } from "../shared/api.js";
import { chart, legend } from "./chart.js";
import { h } from "../shared/dom.js";
import { capital, count, duration, number, secondsBetween } from "./format.js";
import { keepLive } from "./live.js";
import {
  STATUSES,
  badge,
  card,
  empty,
  heading,
  href,
  link,
  nothing,
  table,
  when,
} from "./parts.js";

export function overview() {
  const load = () => Promise.all([get("/ops/stats"), get("/ops/workers")]);
  return keepLive(h("div.stack"), load, ([stats, workers]) => [
    heading("Overview"),
    h(
      "div.tiles",
      { key: "tiles" },
      STATUSES.map((status) => tile(status, stats.counts[status])),
    ),
    card("Tasks finished each minute", chart(stats.throughput), legend(stats.throughput)),
    h(
      "div.pair",
      { key: "pair" },
      card("Queues", queues(stats.queues)),
      card("Workers", workerList(workers.items)),
    ),
    card("Task types", types(Object.entries(stats.types))),
  ]);
}

function tile(status, amount) {
  const name = h("span.dot", { "data-status": status }, capital(status));
  return h(
    "a.card.tile",
    { href: href("/tasks", { status }) },
    name,
    " ",
    h("strong", number(amount)),
  );
}

function countColumn(status, filter) {
  const cell = ({ name, counts }) =>
    counts[status] ? link(number(counts[status]), "/tasks", { status, [filter]: name }) : nothing();
  return [capital(status), cell, `number ${status}`];
}

function queues(rows) {
  if (!rows.length) return empty("No queues yet", "Each task type that you register has one.");
  return table(rows, (queue) => queue.name, [
    [
      "Queue",
      (queue) => [
        link(queue.name, "/tasks", { queue: queue.name }),
        " ",
        queue.paused && badge("paused"),
      ],
      "main",
    ],
    countColumn("queued", "queue"),
    countColumn("running", "queue"),
    countColumn("waiting", "queue"),
    [
      "Oldest queued",
      (queue) => (queue.counts.queued ? duration(queue.waiting_seconds) : nothing()),
      "number",
    ],
    ["Actions", (queue) => pauseAction(path`/ops/queues/${queue.name}`, queue), "buttons"],
  ]);
}

function workerList(processes) {
  const rows = processes.filter((worker) => worker.concurrency); // the rest have run_tasks off
  if (!rows.length) {
    return empty(
      "No worker is running",
      "Tasks wait until one is. Start one with ",
      h("code", "longtasks worker APP"),
      ".",
    );
  }
  const name = (worker) => [
    h("span", { title: worker.id }, `${worker.host}:${worker.pid} `),
    worker.stopping && badge("paused", "Stopping"),
    h(
      "small",
      `${worker.queues.join(", ") || "No queues"} · up ${duration(secondsBetween(worker.started_at), 1)}`,
    ),
  ];
  const load = ({ running, concurrency }) => [
    h("progress", { value: running, max: concurrency, "aria-label": "Load" }),
    h("small", `${number(running)} of ${count(concurrency, "slot")}`),
  ];
  return table(rows, (worker) => worker.id, [
    ["Worker", name, "main"],
    ["Load", load, "load"],
    ["Last seen", (worker) => when(worker.seen_at), "number"],
  ]);
}

function types(entries) {
  if (!entries.length) {
    return empty(
      "No tasks yet",
      link("Start a task", "/start"),
      " here, or call ",
      h("code", "enqueue()"),
      " in your code.",
    );
  }
  return table(
    entries.map(([name, counts]) => ({ name, counts })),
    (type) => type.name,
    [
      ["Type", ({ name }) => link(name, "/tasks", { name }), "main"],
      ...STATUSES.map((status) => countColumn(status, "name")),
    ],
  );
}
