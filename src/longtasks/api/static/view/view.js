// Spares a task's page its reload each second, and carries it through a restart of the server.

const { url, state } = document.querySelector("main").dataset;
const [bar, message, percent, offline] = ["bar", "message", "percent", "offline"].map((id) =>
  document.getElementById(id),
);

async function poll() {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(20_000) });
    if (response.status >= 500 || response.status === 429) throw new Error("Not now.");
    const task = response.ok && (await response.json());
    // The server words every state, so the page is drawn again when the state changes.
    if (`${task.status} ${task.interruptions} ${+task.cancel_requested}` !== state) {
      return location.reload();
    }
    if (task.status === "running" && task.progress) show(task.progress);
    offline.hidden = true;
  } catch {
    offline.hidden = false;
  }
  setTimeout(poll, 1000);
}

function show(progress) {
  const words = progress.message ?? "";
  if (message.textContent !== words) message.textContent = words;
  percent.textContent = progress.percent === null ? "" : `${Math.floor(progress.percent)}%`;
  if (progress.percent === null) bar.removeAttribute("value");
  else bar.value = progress.percent;
}

setTimeout(poll, 500);
