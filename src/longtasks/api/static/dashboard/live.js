// Keeps the open view up to date. It polls, so that no tab holds one of the six connections.

import { h, update } from "../shared/dom.js";

const PERIOD = 1500;
const toggle = document.querySelector("#live");
const banner = document.querySelector("#banner");
let draw = null;
let timer;
let turn = 0;
let aimedAt = -Infinity;

/** From now on, shows `render(await load())` in the region. With no region, shows nothing. */
export function keepLive(region, load, render, missing) {
  draw =
    region &&
    (async (isCurrent) => {
      try {
        const data = await load();
        if (isCurrent()) update(region, render(data));
      } catch (error) {
        if (!missing || ![404, 422].includes(error.status)) throw error;
        if (isCurrent()) update(region, missing(error));
      }
    });
  region?.classList.add("live");
  refresh();
  return region;
}

export async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  const isCurrent = () => mine === turn; // a slow answer must not overwrite a newer one
  let trouble = null;
  await draw?.(isCurrent).catch((error) => (trouble = error));
  if (!isCurrent()) return;
  report(trouble);
  timer = setTimeout(tick, PERIOD);
}

function tick() {
  // Rows must not shift under a pointer that is about to press one's button.
  const held = toggle.ariaPressed === "false" || performance.now() - aimedAt < PERIOD;
  if (held || document.hidden) timer = setTimeout(tick, 250);
  else refresh();
}

export function report(error) {
  const signedOut = [401, 403].includes(error?.status);
  document.body.classList.toggle("stale", Boolean(error));
  const signIn = h("button", { onclick: () => location.reload() }, "Sign in again");
  const words = signedOut ? ["Your session has ended.", signIn] : `${error?.message} Trying again…`;
  update(banner, error && h("p.notice.bad", words));
}

toggle.onclick = () => {
  toggle.ariaPressed = String(toggle.ariaPressed === "false");
};
document.addEventListener("pointermove", ({ target }) => {
  aimedAt = target.closest?.("tbody button") ? performance.now() : -Infinity;
});
