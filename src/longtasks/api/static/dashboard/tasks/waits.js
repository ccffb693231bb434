// What a task is waiting for, and until when.

import { h } from "../../shared/dom.js";
import { moment, number } from "../format.js";
import { card, link, when } from "../parts.js";
import { answerAction } from "./signals.js";

const WORDS = {
  sleep: "The end of the sleep",
  signal: "The signal",
  question: "An answer to",
  tasks: "The child of",
};

// `ctx.wait` takes no name, so its steps all have this one.
const what = ({ kind, name }) => (name === "(wait)" ? "Other tasks" : `${WORDS[kind]} “${name}”`);

/** One line, for a row of a list. */
export function waitSummary({ waits: [first, ...others] = [] }) {
  if (!first) return null;
  return h(
    "span.clipped.muted",
    what(first),
    first.until && [", ends ", when(first.until)],
    others.length > 0 && `, and ${number(others.length)} more`,
  );
}

export function waitsCard(task) {
  if (!task.waits?.length) return null;
  return card("Waiting for", h("ol.waits", [task.waits.map((one) => wait(task, one))]));
}

function wait(task, one) {
  const { kind, name, until, prompt, reason } = one;
  return h(
    "li",
    { key: name },
    h(
      "div",
      h("h3", what(one)),
      prompt && h("p.prose", prompt),
      h("small", until ? [`Until ${moment(until)} (`, when(until), ")"] : "No deadline"),
    ),
    ["signal", "question"].includes(kind) && answerAction(task, one),
    kind === "tasks" && task.children && link("See its children", "/tasks", { parent: task.id }),
    reason && h("p.notice.bad", `The last value was refused. ${reason}`),
  );
}
