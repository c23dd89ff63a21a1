/** Talking to the server. Every failure becomes an error that a person can read. */

import { update } from "./state.js";

const TIMEOUT_MS = 60_000; // a dead SSH tunnel neither answers nor refuses
const STATUS_WITH_MESSAGE = 409; // the server's answer to a BidcdError

/** Ask for a path, and read the answer with one of `Response`'s methods, such as "json". */
export async function get(path, reader = "json", options = {}) {
  let response, content;
  try {
    response = await fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
    content = response.ok ? await response[reader]() : await response.text();
  } catch {
    update({ isOnline: false });
    throw new Error("The server cannot be reached. Is bidcd review still running?");
  }
  if (response.ok) return content;
  if (response.status === STATUS_WITH_MESSAGE) throw new Error(JSON.parse(content).error);
  throw new Error(`The server answered with error ${response.status}.`);
}

/** Change a scene, if it is still at the revision that was shown. The answer is its new details. */
export function post({ key, revision }, action, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return get(`scenes/${key}/${action}?revision=${revision}`, "json", options);
}

/** The words and colours that the page shares with report.html. */
export const legends = await get("legends");
