/** Talking to the server. Every failure becomes an error that a person can read. */

import { update } from "./state.js";

const PATIENCE_MS = 60_000; // a tunnel that has died neither answers nor refuses

/** Ask for a path, and read the answer with one of `Response`'s methods, such as "json". */
export async function get(path, reader = "json", options = {}) {
  let response, content;
  try {
    response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
    content = await response[response.ok ? reader : "text"]();
  } catch {
    update({ isOnline: false });
    throw new Error("The server cannot be reached. Is bidcd review still running?");
  }
  if (response.ok) return content;
  const isExplained = response.status === 409;
  throw new Error(isExplained ? JSON.parse(content).error : `The server answered with error ${response.status}.`);
}

/** Change a scene, as it was shown. The answer is its new details. */
export function post({ key, revision }, action, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return get(`scenes/${key}/${action}?revision=${revision}`, "json", options);
}

/** The words and colours that the page shares with report.html. */
export const legends = await get("legends");
