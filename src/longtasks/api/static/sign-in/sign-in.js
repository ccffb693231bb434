// Trades an admin's token for a link that signs this browser in. The token is stored nowhere.

import { send } from "../shared/api.js";

const form = document.querySelector("form");
const refusal = document.querySelector("#refusal");

form.onsubmit = async (event) => {
  event.preventDefault();
  const token = form
    .querySelector("input")
    .value.trim()
    .replace(/^Bearer\s+/i, "");
  try {
    // A header holds bytes, and the server compares them with the token's UTF-8.
    const bytes = String.fromCharCode(...new TextEncoder().encode(token));
    const { url } = await send("POST", "/ops/link", null, { Authorization: `Bearer ${bytes}` });
    // Only the query: behind a proxy, the server may be wrong about its own address.
    location.replace(new URL(url).search + location.hash);
  } catch (error) {
    const wrong = [401, 403].includes(error.status);
    refusal.textContent = wrong
      ? "That is not an admin's token. Check it, and try again."
      : error.message;
    refusal.hidden = false;
  }
};
