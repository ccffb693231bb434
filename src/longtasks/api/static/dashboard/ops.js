// The dashboard's entry: it shows the view that the URL's fragment names.

import { toast } from "./actions.js";
import { path, post } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { jobForm } from "./jobs/job-form.js";
import { jobList } from "./jobs/job-list.js";
import { jobView } from "./jobs/job.js";
import { keepLive } from "./live.js";
import { overview } from "./overview.js";
import { link, missing } from "./parts.js";
import { startForm } from "./tasks/start.js";
import { taskList } from "./tasks/task-list.js";
import { taskView } from "./tasks/task.js";

// The path, its view, and the section of the menu that it belongs to.
const ROUTES = [
  [/^\/?$/, overview, "Overview"],
  [/^\/tasks$/, taskList, "Tasks"],
  [/^\/tasks\/([^/]+)$/, taskView, "Tasks"],
  [/^\/jobs$/, jobList, "Jobs"],
  [/^\/jobs\/([^/]+)$/, jobView, "Jobs"],
  [/^\/jobs\/([^/]+)\/edit$/, jobForm, "Jobs"],
  [/^\/new-job$/, jobForm, "Jobs"],
  [/^\/start$/, startForm, "Start a task"],
];
const main = document.querySelector("main");
const lookup = document.querySelector("#lookup input");

async function open(route, query) {
  const [pattern, view, section] = ROUTES.find(([pattern]) => pattern.test(route)) ?? [];
  for (const item of document.querySelectorAll("#menu a")) {
    item.ariaCurrent = item.textContent === section ? "page" : null;
  }
  try {
    if (!view) throw new Error("The dashboard has no such page.");
    const names = pattern.exec(route).slice(1).map(decodeURIComponent);
    document.title = [...names, section, "longtasks"].join(" · ");
    return await view(query, ...names);
  } catch (error) {
    const reload = h("a", { href: location.hash, onclick: () => location.reload() }, "Try again");
    return h(
      "div.stack",
      missing("This page cannot be shown", [reload, ", or go to the ", link("overview", "/"), "."])(
        error,
      ),
    );
  }
}

async function navigate(event) {
  const { hash } = location;
  const [, route, search] = /^#?([^?]*)(.*)/s.exec(hash);
  const focused = main.contains(document.activeElement) && document.activeElement.id;
  keepLive(null);
  const view = await open(route, new URLSearchParams(search));
  if (hash !== location.hash) return;
  main.replaceChildren(view);
  if (!event) return;
  scrollTo(0, 0);
  // After a change of filter the keyboard stays where it was. Otherwise it starts at the top.
  (document.getElementById(focused) ?? main).focus({ preventScroll: true });
}

document.querySelector("#skip").onclick = () => main.focus();
document.querySelector("#lookup").onsubmit = (event) => {
  event.preventDefault();
  const text = lookup.value.trim(); // an id, or a URL or a line of a log that has one
  location.hash = path`/tasks/${/[0-9a-f]{32}/.exec(text.toLowerCase())?.[0] ?? text}`;
  lookup.value = "";
};
document.querySelector("#sign-out")?.addEventListener("click", () => {
  post("/ops/sign-out").then(
    () => location.reload(),
    (error) => (error.status === 401 ? location.reload() : toast(error.message, true)),
  );
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  lookup.focus();
});
addEventListener("hashchange", navigate);
navigate();
