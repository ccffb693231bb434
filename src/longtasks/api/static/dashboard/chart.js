// The last hour's throughput, as a bar for each minute.

import { h } from "../shared/dom.js";
import { number } from "./format.js";

const clock = new Intl.DateTimeFormat([], { timeStyle: "short" });

/** A round number at or above the peak, whose half is whole too. */
function ceiling(peak) {
  const step = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  return [1, 2, 3, 4, 5, 6, 8, 10].map((n) => n * step).find((top) => top >= peak && top % 2 === 0);
}

function bar({ at, succeeded, failed }, index, top) {
  // At least a sliver, so that one failure shows among thousands of successes.
  const [good, bad] = [succeeded, failed].map((n) => (n > 0 ? Math.max((100 * n) / top, 1.5) : 0));
  const piece = (status, y, height) =>
    h("rect", { "data-status": status, x: index + 0.14, width: 0.72, y, height });
  return h(
    "g",
    h(
      "title",
      `${clock.format(new Date(at))}: ${number(succeeded)} succeeded, ${number(failed)} failed`,
    ),
    h("rect.hover", { x: index, width: 1, y: 0, height: 100 }),
    piece("succeeded", 100 - bad - good, good),
    piece("failed", 100 - bad, bad),
  );
}

const sum = (minutes, status) =>
  number(minutes.reduce((total, minute) => total + minute[status], 0));

export function legend(minutes) {
  const entry = (status) =>
    h("span.dot", { "data-status": status }, `${sum(minutes, status)} ${status}`);
  return h("p.legend", entry("succeeded"), entry("failed"));
}

export function chart(minutes) {
  const top = ceiling(Math.max(...minutes.map((minute) => minute.succeeded + minute.failed)));
  const summary = `In the last hour, ${sum(minutes, "succeeded")} succeeded and ${sum(minutes, "failed")} failed`;
  const times = [0, 20, 40].map((index) => clock.format(new Date(minutes[index].at)));
  return h(
    "div.chart",
    h(
      "div.y",
      { "aria-hidden": "true" },
      [top, top / 2, 0].map((n) => h("span", number(n))),
    ),
    h(
      "svg",
      {
        viewBox: `0 0 ${minutes.length} 100`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": summary,
      },
      [0, 50, 100].map((y) => h("line", { x1: 0, x2: minutes.length, y1: y, y2: y })),
      minutes.map((minute, index) => bar(minute, index, top)),
    ),
    h(
      "div.x",
      { "aria-hidden": "true" },
      [...times, "now"].map((time) => h("span", time)),
    ),
  );
}
