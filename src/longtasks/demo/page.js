import { Client } from "/tasks/client.js";
import { h, update } from "/tasks/static/shared/dom.js";

const AIRPORTS = {
  AMS: "Amsterdam",
  ATH: "Athens",
  BCN: "Barcelona",
  DUB: "Dublin",
  HEL: "Helsinki",
  LIS: "Lisbon",
  LHR: "London",
  OSL: "Oslo",
  PRG: "Prague",
  FCO: "Rome",
};
const $ = (selector) => document.querySelector(selector);
const tasks = new Client();
const form = $("form");
const progress = $("longtasks-progress");
// The route is in the URL, so that a reload and a copied tab show the same one.
const asked = new URLSearchParams(location.search);

function row(flight, cheapest) {
  const length = `${Math.floor(flight.minutes / 60)}h ${flight.minutes % 60}m`;
  return h(
    "li",
    { key: flight.number },
    h("span.logo", { "aria-hidden": "true" }, flight.number.slice(0, 2)),
    h("div.airline", h("strong", flight.airline), h("small", flight.number)),
    h(
      "div.leg",
      h("div", h("strong", flight.departs), h("small", flight.origin)),
      h("small.line", `${length} · ${flight.stops ? "1 stop" : "direct"}`),
      h("div", h("strong", flight.arrives), h("small", flight.destination)),
    ),
    h("div.price", h("strong", `€${flight.price_eur}`), cheapest && h("small", "Cheapest")),
  );
}

function show(flights) {
  const sorted = flights.toSorted((a, b) => a.price_eur - b.price_eur);
  update(
    $("#flights"),
    sorted.map((flight, index) => row(flight, index === 0)),
  );
  $("#count").textContent = `${sorted.length} simulated flight${sorted.length === 1 ? "" : "s"}`;
}

async function follow(starting) {
  progress.handle?.stop();
  $("#refusal").hidden = true;
  try {
    const search = await starting;
    if (!search) return;
    progress.handle?.stop(); // one that was started meanwhile
    progress.handle = search;
    $("#route").textContent =
      `${AIRPORTS[form.origin.value]} to ${AIRPORTS[form.destination.value]}`;
    $("#search").hidden = false;
    $("#booked").hidden = true;
    show([]);
    // By number, since an attempt that was cut short may have sent a flight that the next repeats.
    const found = new Map();
    search.on("output", ({ value }) => show([...found.set(value.number, value).values()]));
    search.on("task", (task) => {
      $("#survived").hidden = !task.interruptions || task.status !== "waiting";
    });
    const { flight, passenger, reference } = await search.result();
    const words = `${passenger} is booked on ${flight.airline} ${flight.number} at ${flight.departs}.`;
    $("#booked").hidden = false;
    $("#booked").textContent = `${words} The simulated reference is ${reference}.`;
  } catch (error) {
    if (error.name === "AbortError" || error.code === "canceled") return;
    $("#search").hidden = true;
    Object.assign($("#refusal"), { hidden: false, textContent: error.message });
  }
}

form.onsubmit = (event) => {
  event.preventDefault();
  const args = Object.fromEntries(new FormData(form));
  if (asked.has("seconds")) args.seconds = Number(asked.get("seconds"));
  history.replaceState(null, "", `?${new URLSearchParams(args)}`);
  follow(tasks.start("book_flight", args, { remember: location.search }));
};

for (const [name, usual] of [
  ["origin", "PRG"],
  ["destination", "LIS"],
]) {
  const options = Object.entries(AIRPORTS).map(
    ([code, city]) => new Option(`${city} (${code})`, code),
  );
  form[name].append(...options);
  form[name].value = Object.hasOwn(AIRPORTS, asked.get(name)) ? asked.get(name) : usual;
}
for (const place of document.querySelectorAll(".server")) place.textContent = location.origin;
follow(tasks.resume(location.search));
