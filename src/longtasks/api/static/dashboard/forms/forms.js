// Labelled controls, and forms that report the server's refusal in place.

import { h } from "../../shared/dom.js";

let fieldsMade = 0;

export function field(label, control, hint) {
  const id = (control.id = `field-${++fieldsMade}`);
  if (hint) control.setAttribute("aria-describedby", `${id}-hint`);
  return h(
    control.type === "checkbox" ? "div.field.check" : "div.field",
    h("label", { for: id }, label),
    control,
    hint && h("small", { id: `${id}-hint` }, hint),
  );
}

export const input = (attributes) =>
  h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/** `choices` are `[value, words]` pairs. */
export function select(choices, chosen, attributes = {}) {
  const option = ([value, words]) => h("option", { value, selected: value === chosen }, words);
  return h("select", attributes, choices.map(option));
}

/** What is typed in a control: a number if it asks for one, and null if it is blank. */
export function typed(control) {
  if (control.type === "checkbox") return control.checked;
  const text = control.value.trim();
  return text && control.type === "number" ? Number(text) : text || null;
}

export function form(children, buttons, submit) {
  const refusal = h("div", { role: "alert" });
  let busy = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    refusal.replaceChildren();
    await submit().catch((error) => refusal.replaceChildren(h("p.notice.bad", error.message)));
    busy = false;
  }
  const element = h("form.card.form", { onsubmit }, children, refusal, h("div.actions", buttons));
  // A browser cannot point at a mistake that is folded away.
  element.addEventListener(
    "invalid",
    ({ target }) => target.closest("details")?.setAttribute("open", ""),
    true,
  );
  return element;
}
