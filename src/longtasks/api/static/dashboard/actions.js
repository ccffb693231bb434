// Buttons that change something: asking first, and saying what came of it.

import { path, post, send } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { refresh } from "./live.js";

export function toast(text, bad = false) {
  const note = h(bad ? "p.toast.bad" : "p.toast", text);
  document.querySelector("#toasts").replaceChildren(note);
  setTimeout(() => note.remove(), bad ? 12_000 : 5000);
}

/** Shows a dialog until it closes or the view changes, and resolves to its return value. */
export function modal(label, content) {
  const dialog = document.body.appendChild(h("dialog", { "aria-label": label }, content));
  const close = () => dialog.close();
  addEventListener("hashchange", close);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      removeEventListener("hashchange", close);
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
}

export async function confirmed({ question, detail, yes }) {
  const buttons = h(
    "div.actions",
    h("button", { autofocus: true }, "Go back"),
    // The second half of a double click on the button that asks must not be the answer.
    h("button.danger", { value: "yes", onclick: (click) => click.detail <= 1 }, yes),
  );
  const form = h("form", { method: "dialog" }, h("h2", question), h("p", detail), buttons);
  return (await modal(question, form)) === "yes";
}

const busy = new WeakSet(); // not `disabled`, which would drop the focus

/** `run` may return words for a toast. Buttons with one `key` are one button that changes. */
export function action(label, run, { confirm, about, key = label } = {}) {
  async function onclick({ currentTarget: button, detail: clicks }) {
    if (busy.has(button) || clicks > 1) return;
    busy.add(button);
    try {
      const said = (!confirm || (await confirmed(confirm))) && (await run());
      if (typeof said === "string") toast(said);
    } catch (error) {
      toast(error.message, true);
    }
    busy.delete(button);
    refresh();
  }
  return h(
    "button",
    { type: "button", key, onclick, "aria-label": about && `${label} ${about}` },
    label,
  );
}

/** Pause or Resume, for a queue or a job. */
export function pauseAction(route, { name, paused }) {
  const [label, verb] = paused ? ["Resume", "resume"] : ["Pause", "pause"];
  const run = () => post(`${route}/${verb}`).then(() => `${label}d ${name}.`);
  return action(label, run, { about: name, key: "pause" });
}

export function deleteAction(route, confirm, thenGoTo) {
  async function run() {
    await send("DELETE", route);
    location.replace(thenGoTo);
    return "Deleted.";
  }
  return action("Delete", run, { confirm: { ...confirm, yes: "Delete" } });
}

/** Cancel or Retry, whichever the task's status allows. */
export function taskAction(task) {
  if (task.status === "succeeded") return null;
  const [label, verb, said] = task.finished_at
    ? ["Retry", "retry", "Queued the task again."]
    : ["Cancel", "cancel", "Asked the task to stop."];
  const run = () => post(path`/tasks/${task.id}/${verb}`).then(() => said);
  return action(label, run, { about: task.title ?? task.name });
}
