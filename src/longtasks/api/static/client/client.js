// Starts and follows longtasks tasks from a browser. The types are in client.d.ts.

const TRY_AGAIN = [408, 429, 502, 503, 504];
const FIRST_EVENT_WITHIN = 4000; // any later, and a proxy is holding the stream back
const SILENCE = 40_000; // the server speaks at least every 15 s
const CLIENT = Symbol.for("longtasks.client"); // a handle's, for the element
let openStreams = 0;

export class LongTasksError extends Error {
  name = "LongTasksError";

  constructor(message, { status, code, task, cause } = {}) {
    super(message, { cause });
    Object.assign(this, { status, code, task });
  }
}

export class Client {
  constructor(options = {}) {
    const { base = import.meta.url.replace(/\/tasks\/(static\/(client\/)?)?client\.js.*/, "") } = options;
    this.base = String(base).replace(/\/+$/, "");
    this.options = { patience: 60_000, streams: 2, ...options };
  }

  async start(name, args = {}, { key = newKey(), remember, signal } = {}) {
    const body = encode(args);
    const headers = { "Idempotency-Key": key };
    if (typeof body === "string") headers["Content-Type"] = "application/json";
    // A reload may come before the answer. `resume` then repeats the request, with its key.
    this.#note(remember, typeof body === "string" ? { name, args, key } : null);
    try {
      const path = `/tasks/${encodeURIComponent(name)}`;
      const task = await this.request(path, { method: "POST", headers, body, signal });
      this.#note(remember, { id: task.id });
      return new Handle(this, task.id, task);
    } catch (error) {
      if (error.status || signal?.aborted) this.forget(remember);
      throw error;
    }
  }

  handle(id) {
    return new Handle(this, id, null);
  }

  async resume(remember) {
    const noted = this.#withStorage((storage) => JSON.parse(storage.getItem(this.#slot(remember))));
    if (!noted) return null;
    if (!noted.id) return this.start(noted.name, noted.args, { key: noted.key, remember });
    try {
      return new Handle(this, noted.id, await this.request(pathOf(noted.id)));
    } catch (error) {
      if (error.status !== 404) throw error;
      this.forget(remember);
      return null;
    }
  }

  forget(remember) {
    this.#note(remember, null);
  }

  async fetch(path, init = {}) {
    const { headers: own, credentials } = this.options;
    const headers = new Headers(typeof own === "function" ? await own() : own);
    headers.delete("Content-Type"); // an app's default would break an upload
    new Headers(init.headers).forEach((value, name) => headers.set(name, value));
    return fetch(this.base + path, { credentials, ...init, headers }).catch(unreachable);
  }

  async request(path, { patience = this.options.patience, onRetry, signal, ...init } = {}) {
    const deadline = Date.now() + patience;
    for (let tries = 0; ; tries++) {
      let pause = Math.min(250 * 2 ** tries, 2000);
      try {
        // An upload takes as long as it takes. Anything else this slow is on a dead connection.
        const limit = !(init.body instanceof FormData) && AbortSignal.timeout(SILENCE * 2);
        const either = AbortSignal.any([signal, limit].filter(Boolean));
        const response = await this.fetch(path, { ...init, signal: either });
        const text = await response.text().catch(unreachable);
        if (response.ok) return text ? JSON.parse(text) : null;
        pause = retryAfter(response) || pause;
        throw refusal(response, text);
      } catch (error) {
        signal?.throwIfAborted();
        const passing = error.code === "unreachable" || TRY_AGAIN.includes(error.status);
        if (!passing || Date.now() + pause > deadline) throw error;
        onRetry?.(error);
      }
      await sleep(pause * (1 + Math.random() / 4), signal);
    }
  }

  #slot(remember) {
    return `longtasks ${this.base} ${remember}`;
  }

  #note(remember, value) {
    if (!remember) return;
    this.#withStorage((storage) => {
      storage.removeItem(this.#slot(remember));
      if (value) storage.setItem(this.#slot(remember), JSON.stringify(value));
    });
  }

  #withStorage(use) {
    try {
      return use(this.options.storage ?? sessionStorage);
    } catch {
      return null; // storage is full or forbidden, which must not stop the task
    }
  }
}

class Handle {
  outputs = [];
  connected = true;
  #client;
  #listeners = { task: new Set(), output: new Set(), connection: new Set() };
  #stopping = new AbortController();
  #lastEventId = "";
  #finished;

  constructor(client, id, task) {
    this.#client = this[CLIENT] = client;
    Object.assign(this, { id, task });
    this.#finished = this.#follow();
    this.#finished.catch(() => {}); // only those who await it need to hear
  }

  on(event, listener) {
    this.#listeners[event].add(listener);
    const past = { task: this.task ? [this.task] : [], output: this.outputs, connection: [] };
    for (const value of past[event]) listener(value);
    return () => this.#listeners[event].delete(listener);
  }

  finished() {
    return this.#finished;
  }

  async result() {
    const task = await this.#finished;
    if (task.status === "succeeded") return task.result;
    throw new LongTasksError(task.error.message, { code: task.error.code, task });
  }

  send(name, value = null, { key = newKey(), signal } = {}) {
    const path = `${pathOf(this.id)}/signals/${encodeURIComponent(name)}`;
    const headers = { "Idempotency-Key": key, "Content-Type": "application/json" };
    const body = JSON.stringify(value);
    return this.#client.request(path, { method: "POST", headers, body, signal });
  }

  cancel() {
    return this.#client.request(`${pathOf(this.id)}/cancel`, { method: "POST" });
  }

  async link() {
    const links = await this.#client.request(`${pathOf(this.id)}/link`, { method: "POST" });
    const server = new URL(`${this.#client.base}/`, globalThis.location?.href);
    for (const part in links) links[part] = new URL(links[part], server).href;
    return links;
  }

  stop() {
    this.#stopping.abort();
  }

  async #follow() {
    const { signal } = this.#stopping;
    const onRetry = () => this.#connection(false);
    const poll = () =>
      this.#client.request(pathOf(this.id), { patience: Infinity, onRetry, signal });
    for (let duds = 0; ;) {
      // A browser has six connections to a host for all its tabs, and a stream holds one.
      const room = openStreams < this.#client.options.streams && !globalThis.document?.hidden;
      if (room && duds < 2) {
        const last = await this.#stream(FIRST_EVENT_WITHIN);
        if (last?.finished_at) return last;
        duds = last ? 0 : duds + 1;
      }
      let task = await poll();
      // Only events carry output. Those of a finished task end at once, so they pass any proxy.
      for (let tries = 1; task.finished_at && this.#listeners.output.size && tries <= 3; tries++) {
        const last = await this.#stream(FIRST_EVENT_WITHIN * tries);
        if (last?.finished_at) return last;
        task = await poll();
      }
      this.#heard(task);
      if (task.finished_at) return task;
      await sleep(1000, signal);
    }
  }

  /** Reads events for as long as they come, and returns the last state among them. */
  async #stream(firstWithin) {
    const ending = new AbortController();
    const signal = AbortSignal.any([ending.signal, this.#stopping.signal]);
    const end = () => ending.abort();
    let timer = setTimeout(end, firstWithin);
    let last = null;
    globalThis.document?.addEventListener("visibilitychange", end, { signal });
    openStreams++;
    try {
      const headers = this.#lastEventId ? { "Last-Event-ID": this.#lastEventId } : {};
      const response = await this.#client.fetch(`${pathOf(this.id)}/events`, { headers, signal });
      const alive = () => {
        clearTimeout(timer);
        timer = setTimeout(end, SILENCE);
      };
      for await (const { id, event, data } of response.ok ? events(response, alive) : []) {
        signal.throwIfAborted();
        if (event === "task") this.#heard((last = JSON.parse(data)));
        if (event === "output") {
          this.outputs.push(JSON.parse(data));
          this.#lastEventId = id;
          this.#tell("output", this.outputs.at(-1));
        }
      }
    } catch {
      // The poll that comes next finds out whether anything is really wrong.
    }
    openStreams--;
    clearTimeout(timer);
    end();
    return last;
  }

  #heard(task) {
    const changed = JSON.stringify(task) !== JSON.stringify(this.task);
    this.task = task;
    this.#connection(true);
    if (changed) this.#tell("task", task);
  }

  #connection(connected) {
    if (connected !== this.connected) this.#tell("connection", (this.connected = connected));
  }

  #tell(event, value) {
    for (const listener of [...this.#listeners[event]]) {
      try {
        listener(value);
      } catch (error) {
        (globalThis.reportError ?? console.error)(error);
      }
    }
  }
}

async function* events(response, alive) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let fields = {};
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    alive();
    const lines = chunk.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines) {
      const [, name, value] = /^([^:\r]*):? ?(.*)/s.exec(line);
      if (name) fields[name] = value.trimEnd();
      if (line.trim() || !fields.event) continue;
      yield fields;
      fields = {};
    }
  }
}

/** JSON text, or a form if there are files among the arguments. */
function encode(args) {
  const isFile = (value) => value instanceof Blob;
  if (!Object.values(args).flat().some(isFile)) return JSON.stringify(args);
  const form = new FormData();
  for (const [name, value] of Object.entries(args)) {
    const files = [value].flat().filter(isFile);
    for (const file of files) form.append(name, file);
    if (files.length || value === undefined) continue;
    // A plain field could not tell null from "null". No real file has this name.
    form.append(name, new Blob([JSON.stringify(value)], { type: "application/json" }), "/json");
  }
  return form;
}

// Not crypto.randomUUID, which pages served over plain HTTP lack.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const pathOf = (id) => `/tasks/${encodeURIComponent(id)}`;

function unreachable(cause) {
  const message = "The server cannot be reached. Check the connection, and cors_origins.";
  throw new LongTasksError(message, { code: "unreachable", cause });
}

function refusal({ status, headers }, text) {
  const { detail } = /json/.test(headers.get("Content-Type")) && text ? JSON.parse(text) : {};
  const message = typeof detail === "string" ? detail : `The server answered ${status}.`;
  return new LongTasksError(message, { status, code: "refused" });
}

function retryAfter({ headers }) {
  const value = headers.get("Retry-After");
  return Math.max(0, isNaN(value) ? Date.parse(value) - Date.now() : value * 1000);
}

function sleep(milliseconds, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, milliseconds);
    signal?.addEventListener("abort", wake);
  });
}

const STYLE = `
:host { display: grid; grid-template-columns: 1fr auto auto; gap: .4em 0; align-items: center }
:host([hidden]), [hidden] { display: none }
progress { grid-column: 1 / -1; width: 100%; accent-color: var(--longtasks-color, #4f52d9) }
progress[value] { appearance: none; height: .5em; margin: .25em 0; border: 0; border-radius: 1em;
  overflow: hidden; background: #8883 }
::-webkit-progress-bar { background: none }
::-webkit-progress-value { background: var(--longtasks-color, #4f52d9); transition: width .3s }
::-moz-progress-bar { background: var(--longtasks-color, #4f52d9) }
[part=message] { overflow-wrap: anywhere }
[part=percent], button { margin-inline-start: 1em; font: inherit; font-variant-numeric: tabular-nums }
[part=note] { grid-column: 1 / -1; font-size: .875em; opacity: .8 }
[part=questions] { grid-column: 1 / -1; min-width: 0; overflow-wrap: anywhere }
form, fieldset, [part=field] { display: grid; gap: .3em; min-width: 0 }
form, [part=group] { gap: .8em }
form { margin-top: .5em }
form[hidden] { display: none }
form p { margin: 0 }
[part=prompt] { font-weight: 600; white-space: pre-line }
[part=error] { color: var(--longtasks-error-color, #c62f3e) }
[part=error]:empty { display: none }
[part=choices] { margin: 0; padding: 0; border: 0 }
[part=choices] legend { padding: 0 }
[part=group] { margin: 0; border: 1px solid #8886; border-radius: .5em }
[part=input] { box-sizing: border-box; width: 100%; padding: .4em; font: inherit }
[part=hint] { opacity: .8 }
[part=send] { justify-self: start; margin: 0 }`;
const WORDS = { scheduled: "Scheduled", queued: "Waiting to start", running: "Working" };

function waitsInWords(waits = []) {
  const sentences = waits.map(({ kind, name, until }) => {
    const time = until && new Date(until).toLocaleString();
    if (kind === "question") return "Waiting for your answer.";
    if (kind === "sleep") return `Waiting until ${time}.`;
    if (kind === "tasks") return "Waiting for other tasks to finish.";
    return `Waiting for “${name}”${time ? `, until ${time} at the latest` : ""}.`;
  });
  return [...new Set(sentences)].slice(0, 3).join(" ") || "Waiting";
}

/** Children that are strings become text, and never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** One field, as the server has made it from the schema. question.html draws the same. */
function control({ kind, name, label, hint, required, initial, options, fields }, id) {
  const help = hint && element("small", { part: "hint", id: `${id}-hint` }, hint);
  const described = (made) => (help && made.setAttribute("aria-describedby", help.id), made);
  if (["group", "radio", "checkbox"].includes(kind)) {
    const choices = options.map(([value, text]) => {
      const checked = initial.length ? initial.includes(value) : !value;
      const box = element("input", { type: kind, name, value, required, checked });
      return element("label", {}, box, " ", text);
    });
    const inner = fields.map((field, index) => control(field, `${id}-${index}`));
    const legend = element("legend", { part: "label" }, label);
    const part = kind === "group" ? "group" : "choices";
    return described(element("fieldset", { part }, legend, help, inner, choices));
  }
  const [tag, own] = {
    select: ["select"],
    json: ["textarea", { rows: 4 }],
    lines: ["textarea", { rows: 4 }],
    integer: ["input", { type: "number" }],
    number: ["input", { type: "number", step: "any" }],
  }[kind] ?? ["input", { type: kind }];
  const choices = options.map(([value, text]) => new Option(text, value));
  if (kind === "select" && required) choices.unshift(new Option("Choose…", ""));
  const input = element(tag, { part: "input", id, name, required, ...own }, choices);
  input.value = initial[0] ?? "";
  const caption = element("label", { part: "label", htmlFor: id }, label);
  return element("div", { part: "field" }, caption, described(input), help);
}

/** The forms of a task's open questions. Each is drawn once, so what is typed in it stays. */
class Questions {
  #forms = new Map();
  #stopping = new AbortController();
  #nudge = new AbortController();
  #waits;
  #handle;
  #place;

  constructor(handle, place) {
    this.#handle = handle;
    this.#place = place;
    this.#follow();
    handle.finished().catch(() => this.stop());
  }

  heard(task) {
    const waits = JSON.stringify([task.status, task.waits]);
    if (waits !== this.#waits) this.#nudge.abort();
    this.#waits = waits;
  }

  stop() {
    this.#stopping.abort();
    this.#nudge.abort();
    this.#show([]);
  }

  #request(part, init) {
    const { signal } = this.#stopping;
    const path = `${pathOf(this.#handle.id)}/${part}`;
    return this.#handle[CLIENT].request(path, { signal, ...init });
  }

  // It also looks between events, since a question and the next may look the same in `waits`.
  async #follow() {
    while (!this.#stopping.signal.aborted) {
      const { signal } = (this.#nudge = new AbortController());
      const { task } = this.#handle;
      if (task?.finished_at) return this.#show([]);
      if (this.#forms.size || task?.waits?.some(({ kind }) => kind === "question")) {
        const questions = await this.#request("questions", { patience: 0 }).catch(() => null);
        if (questions && !this.#stopping.signal.aborted) this.#show(questions);
      }
      if (!signal.aborted) await sleep(2000, signal);
    }
  }

  #show(questions) {
    for (const [id, { form }] of this.#forms) {
      if (questions.some((question) => question.id === id)) continue;
      form.remove();
      this.#forms.delete(id);
    }
    for (const question of questions) {
      if (!this.#forms.has(question.id)) this.#forms.set(question.id, this.#draw(question));
      const shown = this.#forms.get(question.id);
      if (shown.sending) continue;
      // Only hidden, since the task may yet refuse the answer.
      if (shown.form.hidden && !question.answered) shown.error.textContent = question.reason;
      shown.form.hidden = question.answered;
    }
  }

  #draw({ id, prompt, until, reason, field }) {
    const error = element("p", { part: "error", role: "alert" }, reason);
    const whole = field.kind === "group";
    const form = element(
      "form",
      { part: "form", ariaLabel: prompt },
      element("p", { part: "prompt" }, prompt),
      error,
      whole && field.hint && element("small", { part: "hint" }, field.hint),
      (whole ? field.fields : [field]).map((one, index) => control(one, `q${id}-${index}`)),
      until && element("small", { part: "hint" }, `Answer by ${new Date(until).toLocaleString()}.`),
      element("button", { part: "send" }, "Send"),
    );
    const shown = { form, error, sending: false };
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (shown.sending) return;
      shown.sending = true;
      error.textContent = "";
      // Safe to retry: the id names this one question, which takes one answer.
      const body = new URLSearchParams([["question", id], ...new FormData(form)]);
      const headers = { Accept: "application/json" };
      try {
        await this.#request("view", { method: "POST", headers, body });
        form.hidden = true;
      } catch (refusal) {
        error.textContent = refusal.message;
      }
      shown.sending = false;
      this.#nudge.abort();
    };
    this.#place.append(form);
    return shown;
  }
}

export class ProgressElement extends (globalThis.HTMLElement ?? Object) {
  static observedAttributes = ["task", "cancelable"];
  #parts = {};
  #given = null;
  #shown = null;
  #leave = [];

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [new CSSStyleSheet()]; // a <style> would break a strict policy
    root.adoptedStyleSheets[0].replaceSync(STYLE);
    const tags = {
      message: "span",
      percent: "span",
      cancel: "button",
      bar: "progress",
      note: "span",
      questions: "div",
    };
    for (const [part, tag] of Object.entries(tags)) {
      this.#parts[part] = root.appendChild(document.createElement(tag));
      this.#parts[part].part = part;
    }
    const { message, cancel, bar, note } = this.#parts;
    message.role = note.role = "status";
    Object.assign(bar, { max: 100, ariaLabel: "Progress" });
    cancel.textContent = "Cancel";
    cancel.onclick = () => this.#shown.cancel().catch((error) => this.#draw(error));
  }

  get handle() {
    return this.#given ?? this.#shown;
  }

  set handle(handle) {
    this.#given = handle;
    this.#attach();
  }

  connectedCallback() {
    if (!Object.hasOwn(this, "handle")) return this.#attach();
    const { handle } = this; // set before this module had loaded, and so hiding the setter
    delete this.handle;
    this.handle = handle;
  }

  disconnectedCallback() {
    this.#attach();
  }

  attributeChangedCallback(name) {
    name === "task" ? this.#attach() : this.#draw();
  }

  #attach() {
    for (const leave of this.#leave.splice(0)) leave();
    const id = this.getAttribute("task");
    const handle = this.isConnected ? (this.#given ?? (id && new Client().handle(id))) : null;
    this.#shown = handle || null;
    this.#draw();
    if (!handle) return;
    this.#leave = ["task", "connection"].map((event) => handle.on(event, () => this.#draw()));
    const questions = new Questions(handle, this.#parts.questions);
    this.#leave.push(handle.on("task", (task) => questions.heard(task)));
    this.#leave.push(() => questions.stop());
    if (!this.#given) this.#leave.push(() => handle.stop());
    const announce = (detail) =>
      this.dispatchEvent(new CustomEvent("finished", { detail, bubbles: true }));
    handle.finished().then(
      (task) => handle === this.#shown && announce(task),
      (error) => handle === this.#shown && error.name !== "AbortError" && this.#draw(error),
    );
  }

  #draw(error) {
    const { task, connected = true } = this.#shown ?? {};
    const { bar, cancel } = this.#parts;
    const over = Boolean(task?.finished_at);
    const done = task?.status === "succeeded" ? 100 : task?.progress?.percent;
    if (done == null && !over && !error) bar.removeAttribute("value");
    else bar.value = done ?? 0;
    bar.hidden = task?.status === "waiting";
    cancel.hidden = !task || over || !this.hasAttribute("cancelable");
    let message = (task?.status === "running" && task.progress?.message) || WORDS[task?.status];
    if (task?.status === "waiting") message = waitsInWords(task.waits);
    if (task?.cancel_requested) message = "Canceling";
    if (over) message = task.error?.message ?? "Done";
    const resumed = task?.interruptions && !over && !bar.hidden;
    let note = resumed ? "This was interrupted, and has started again." : "";
    if (!connected) note = "The server cannot be reached. Reconnecting…";
    const percent = done == null || bar.hidden ? "" : `${Math.floor(done)}%`;
    for (const [part, text] of Object.entries({ message, percent, note: error?.message ?? note })) {
      // Screen readers speak again whenever the text is set, even to what it was.
      if (this.#parts[part].textContent !== (text ?? "")) this.#parts[part].textContent = text;
    }
    if (task) this.dataset.status = task.status;
    else delete this.dataset.status;
  }
}

if (globalThis.customElements && !customElements.get("longtasks-progress")) {
  customElements.define("longtasks-progress", ProgressElement);
}
