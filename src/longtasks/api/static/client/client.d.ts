// Types for /tasks/client.js.

export type Status =
  | "scheduled"
  | "queued"
  | "running"
  | "waiting"
  | "succeeded"
  | "failed"
  | "canceled";

/** Something that a task is waiting for. Its client can answer only a `question`. */
export interface Wait {
  kind: "sleep" | "signal" | "question" | "tasks";
  name: string;
  until: string | null;
  prompt: string | null;
  /** The JSON schema of what to send. */
  schema: Record<string, unknown> | null;
  /** Why the task refused the last value. */
  reason?: string;
}

export interface Task<Result = unknown> {
  id: string;
  name: string;
  title: string | null;
  status: Status;
  progress: {
    done: number;
    total: number | null;
    percent: number | null;
    message: string | null;
  } | null;
  result: Result | null;
  error: { code: string; message: string } | null;
  attempts: number;
  interruptions: number;
  cancel_requested: boolean;
  created_at: string;
  run_at: string;
  started_at: string | null;
  finished_at: string | null;
  expires_at: string | null;
  url: string;
  children?: { total: number; succeeded: number; failed: number; canceled: number };
  waits?: Wait[];
}

/** One `ctx.emit`. A later attempt may emit again what an earlier one did. */
export interface Output<Value = unknown> {
  attempt: number;
  value: Value;
}

export interface ClientOptions {
  /** What comes before `/tasks`. By default, where this module was loaded from. */
  base?: string | URL;
  /** Sent with every request. A function is called each time, so it can renew a token. */
  headers?: HeadersInit | (() => HeadersInit | Promise<HeadersInit>);
  /** `"include"` sends cookies to another origin. */
  credentials?: RequestCredentials;
  /** Milliseconds for which a request is retried: 60,000. Following a task never gives up. */
  patience?: number;
  /** Event streams that the page may hold at once: 2. Further tasks are polled. */
  streams?: number;
  /** Where `remember` keeps its notes: `sessionStorage`. */
  storage?: Pick<Storage, "getItem" | "setItem" | "removeItem">;
}

export interface StartOptions {
  /** The idempotency key. By default a random one, which covers the retries of this call. */
  key?: string;
  /** A label under which `resume` finds the task after a reload. */
  remember?: string;
  /** Gives up on the request. It does not cancel a task that has started. */
  signal?: AbortSignal;
}

export interface SendOptions {
  /** The idempotency key. By default a random one, which covers the retries of this call. */
  key?: string;
  /** Gives up on the request. The value may have arrived all the same. */
  signal?: AbortSignal;
}

export class Client {
  constructor(options?: ClientOptions);
  readonly base: string;
  /** Starts a task and follows it. A `File` or `Blob` among the arguments is uploaded. */
  start<Result = unknown, Value = unknown>(
    name: string,
    args?: object,
    options?: StartOptions,
  ): Promise<Handle<Result, Value>>;
  /** Follows a task that exists. */
  handle<Result = unknown, Value = unknown>(id: string): Handle<Result, Value>;
  /** Follows the task that was last started under this label, if there still is one. */
  resume<Result = unknown, Value = unknown>(
    remember: string,
  ): Promise<Handle<Result, Value> | null>;
  forget(remember: string): void;
  /** One request to a path under `base`, with the client's headers. */
  fetch(path: string, init?: RequestInit): Promise<Response>;
  /** The same for JSON, with retries. Use it only for requests that are safe to repeat. */
  request<Answer = unknown>(
    path: string,
    init?: RequestInit & { patience?: number; onRetry?: (error: LongTasksError) => void },
  ): Promise<Answer>;
}

export interface Handle<Result = unknown, Value = unknown> {
  readonly id: string;
  /** The latest state. Null until the first answer, for `client.handle(id)`. */
  readonly task: Task<Result> | null;
  readonly outputs: readonly Output<Value>[];
  /** False while the server cannot be reached. */
  readonly connected: boolean;
  /** A new listener first hears what is already known. Returns a function that removes it. */
  on(event: "task", listener: (task: Task<Result>) => void): () => void;
  on(event: "output", listener: (output: Output<Value>) => void): () => void;
  on(event: "connection", listener: (connected: boolean) => void): () => void;
  /** The task once it has ended, however it ended. */
  finished(): Promise<Task<Result>>;
  /** Rejects with a `LongTasksError` if the task fails or is canceled. */
  result(): Promise<Result>;
  /** Answers the open question of this name. An admin can send any signal. */
  send(name: string, value?: unknown, options?: SendOptions): Promise<Task<Result>>;
  cancel(): Promise<Task<Result>>;
  /** Absolute read-only URLs that need no header, and last 15 minutes. */
  link(): Promise<{ view: string; events: string; result: string }>;
  /** Stops following; the task goes on. `result` and `finished` reject with an `AbortError`. */
  stop(): void;
}

export class LongTasksError extends Error {
  /** The code of the task's error, or `refused` or `unreachable` for a request. */
  readonly code: string;
  /** The HTTP status of a refusal. */
  readonly status?: number;
  /** The task that failed or was canceled. */
  readonly task?: Task;
}

/** `<longtasks-progress>`. It fires `finished`, with the task as the event's `detail`. */
export class ProgressElement extends HTMLElement {
  handle: Handle | null;
}

declare global {
  interface HTMLElementTagNameMap {
    "longtasks-progress": ProgressElement;
  }
}
