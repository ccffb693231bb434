// What the list of jobs and a job's own view both show.

import { action, pauseAction } from "../actions.js";
import { path, post } from "../../shared/api.js";
import { h } from "../../shared/dom.js";
import { badge, nothing, when } from "../parts.js";

export const MISSED = { once: "Run once", all: "Run each of them", skip: "Skip them" };
export const OVERLAP = { skip: "Skip the new run", wait: "Let it wait", allow: "Run both" };

export const jobRoute = (job) => path`/jobs/${job.name}`;

export function jobBadge(job) {
  if (job.orphaned) return badge("canceled", "Orphaned");
  if (job.paused) return badge("paused");
  if (job.running) return badge("running");
  if (job.recent.includes("waiting")) return badge("waiting");
  if (job.consecutive_failures) return badge("failed", "Failing");
  return badge("succeeded", "Active");
}

export const nextRun = (job) =>
  job.running && !job.next_run_at && !job.paused ? "After this run" : when(job.next_run_at);

/** The latest outcomes, oldest on the left. */
export function strip({ recent }) {
  if (!recent.length) return nothing();
  const marks = recent
    .toReversed()
    .map((status) => h("span", { "data-status": status, title: status }));
  return h(
    "span.strip",
    { role: "img", "aria-label": `Newest first: ${recent.join(", ")}` },
    marks,
  );
}

export function jobActions(job) {
  const run = () => post(`${jobRoute(job)}/run`).then(() => `Started a run of ${job.name}.`);
  return [action("Run now", run, { about: job.name }), pauseAction(jobRoute(job), job)];
}
