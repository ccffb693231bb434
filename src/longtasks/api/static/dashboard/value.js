// Arguments and results, with a link for each file among them.

import { base } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { json, number, size } from "./format.js";
import { verbatim } from "./parts.js";

const LONGEST = 50_000; // characters; laying out megabytes would freeze the page

// A task can return any `url`, so only the server's own kind becomes a link.
const isFile = (value) =>
  typeof value?.url === "string" &&
  typeof value.size === "number" &&
  value.url.startsWith(base) &&
  /^\/tasks\/\w{32}\/files\/\w{32}$/.test(value.url.slice(base.length));

const download = (file) =>
  h("a.button", { href: file.url, download: true }, `Download ${file.name} (${size(file.size)})`);

/** `whole` is a URL that has all of a value that is too long to show. */
export function valueOf(value, label, whole) {
  if (isFile(value)) return h("div.body", download(value));
  const text = json(value);
  const inside =
    typeof value === "object" && text.length < LONGEST ? Object.values(value ?? {}) : [];
  const files = inside.flat().filter(isFile);
  const cut = `This is the first ${number(LONGEST)} of ${number(text.length)} characters. `;
  return h(
    "div.body",
    verbatim(text.slice(0, LONGEST), `${label} as JSON`),
    text.length > LONGEST && h("p.muted", cut, h("a", { href: base + whole }, "Open it all")),
    files.length > 0 && h("div.actions", files.map(download)),
  );
}
