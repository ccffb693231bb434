// The list of tasks. Its filters and its page are in the URL.

import { action } from "../actions.js";
import { get, post } from "../../shared/api.js";
import { h, update } from "../../shared/dom.js";
import { capital, count, number } from "../format.js";
import { keepLive } from "../live.js";
import { STATUSES, UNFINISHED, empty, heading, href, link, pager } from "../parts.js";
import { taskTable } from "./task-table.js";

const FILTERS = { name: "Type", queue: "Queue", owner: "Owner", job: "Job", parent: "Parent id" };

export function taskList(query) {
  const given = Object.keys(FILTERS).filter((name) => query.get(name));
  const match = Object.fromEntries(given.map((name) => [name, query.get(name)]));
  const statuses = query.getAll("status");
  const suggestions = h("div", { hidden: true });
  const bulk = h("div.actions");
  // There before the first answer, so that the tab that was just pressed can have the focus back.
  const tabBar = h("nav.tabs", { "aria-label": "Status" }, tabs(match, statuses));
  const load = () => Promise.all([get("/tasks", query), get("/ops/stats")]);

  function render([page, stats]) {
    const counts = countsOf(match, stats);
    const choices = (id, names) =>
      h(
        "datalist",
        { id },
        names.map((value) => h("option", { value })),
      );
    update(suggestions, [
      choices("known-name", Object.keys(stats.types)),
      choices(
        "known-queue",
        stats.queues.map((queue) => queue.name),
      ),
    ]);
    update(tabBar, tabs(match, statuses, counts));
    update(bulk, [
      forAll(
        "Retry",
        statuses.length ? ["failed", "canceled"] : ["failed"],
        match,
        statuses,
        counts,
      ),
      forAll("Cancel", UNFINISHED, match, statuses, counts),
    ]);
    const none = query.size
      ? empty(
          "No tasks match",
          link("Clear the filters", "/tasks"),
          " to see them all. Finished tasks also expire.",
        )
      : empty("No tasks yet", link("Start a task", "/start"), " to see it here.");
    return [
      h("div.card", page.items.length ? taskTable(page.items) : none),
      pager("/tasks", query, page.next),
    ];
  }

  const refused = (error) =>
    h("div.card", empty(error.message, link("Clear the filters", "/tasks")));
  return h(
    "div.stack",
    heading("Tasks", { actions: bulk }),
    filterForm(match, statuses),
    tabBar,
    keepLive(h("div.stack"), load, render, refused),
    suggestions,
  );
}

/** The server keeps counts by type and by queue. Other filters have none, as counting is slow. */
function countsOf(match, stats) {
  const by = Object.keys(match).join();
  if (by === "name") return Object.hasOwn(stats.types, match.name) ? stats.types[match.name] : null;
  if (by === "queue") return stats.queues.find((queue) => queue.name === match.queue)?.counts;
  return by ? null : stats.counts;
}

function tabs(match, statuses, counts) {
  const tab = (status) => {
    const current = status ? statuses.includes(status) : !statuses.length;
    const attributes = {
      id: `tab-${status}`,
      href: href("/tasks", { status, ...match }),
      "aria-current": current && "true",
    };
    return h(
      "a",
      attributes,
      capital(status || "all"),
      " ",
      status && counts && h("span", number(counts[status])),
    );
  };
  return ["", ...STATUSES].map(tab);
}

function filterForm(match, statuses) {
  const field = ([name, label]) =>
    h("input", {
      name,
      id: `filter-${name}`,
      list: `known-${name}`,
      value: match[name],
      placeholder: label,
      "aria-label": label,
      autocomplete: "off",
      autocapitalize: "off",
    });
  function onsubmit(event) {
    event.preventDefault();
    const typed = [...new FormData(event.target)].map(([name, value]) => [name, value.trim()]);
    location.hash = href(
      "/tasks",
      new URLSearchParams([...statuses.map((s) => ["status", s]), ...typed]),
    );
  }
  return h(
    "form.filters",
    { onsubmit, "aria-label": "Filters" },
    Object.entries(FILTERS).map(field),
    h("button", { id: "filter" }, "Filter"),
    Object.keys(match).length > 0 && link("Clear", "/tasks"),
  );
}

function forAll(verb, possible, match, statuses, counts) {
  const status = possible.filter((one) => !statuses.length || statuses.includes(one));
  const known = counts && status.reduce((sum, one) => sum + counts[one], 0);
  if (!status.length) return null;
  const kinds = new Intl.ListFormat("en", { type: "disjunction" }).format(status);
  // It stays, so that its neighbour does not move under the pointer as the counts change.
  if (known === 0) return action(`${verb} all…`, () => `No ${kinds} task matches.`);
  const filters = Object.entries(match).map(
    ([name, value]) => `${FILTERS[name].toLowerCase()} “${value}”`,
  );
  const confirm = {
    question: `${verb} ${known ? count(known, "task") : "all tasks that match"}?`,
    detail: `This covers every ${kinds} task${filters.length ? ` with ${filters.join(" and ")}` : ""}, on every page.`,
    yes: `${verb} them`,
  };
  async function run() {
    const affected = await post(`/ops/${verb.toLowerCase()}`, { ...match, status });
    return `${verb === "Retry" ? "Retried" : "Canceled"} ${count(affected.count, "task")}.`;
  }
  return action(`${verb} all…`, run, { confirm });
}
