// The dashboard's requests.

export const base = document.body.dataset.base;

/** A template tag that escapes each value as one part of a path. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** Keeps the digits of an integer that is too large for a JavaScript number. */
export function parseJson(text) {
  return JSON.parse(text, (_, value, { source } = {}) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source)
      ? JSON.rawJSON(source)
      : value,
  );
}

export async function send(method, route, body, headers = {}) {
  const hasBody = body !== undefined; // a signal's value may be false, 0 or null
  let response, text;
  try {
    response = await fetch(base + route, {
      method,
      headers: hasBody ? { "Content-Type": "application/json", ...headers } : headers,
      body: hasBody ? JSON.stringify(body) : null,
      signal: method === "GET" ? AbortSignal.timeout(20_000) : null,
    });
    text = await response.text();
  } catch {
    throw new Error("The server cannot be reached. Check that it is running.");
  }
  const isJson = text && /json/.test(response.headers.get("Content-Type"));
  if (response.ok && (isJson || !text)) return isJson ? parseJson(text) : null;
  // A page in place of JSON is the host's own sign-in, reached by a redirect.
  const status = response.ok ? 401 : response.status;
  const detail = isJson && parseJson(text).detail;
  throw Object.assign(new Error(detail || `The server answered ${status}. Check its log.`), {
    status,
  });
}

export const get = (route, query) =>
  send("GET", query ? `${route}?${new URLSearchParams(query)}` : route);
export const post = (route, body) => send("POST", route, body);
