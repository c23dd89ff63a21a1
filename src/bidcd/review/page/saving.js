/** Sends changes to the server in the order that they were made, and remembers how to take each back. */

import { Unreachable, post } from "./api.js";
import { absorb } from "./dataset.js";
import { openScene } from "./navigation.js";
import { hasNotice, notify, withdraw } from "./notices.js";
import { state, update } from "./state.js";

const UNSAVED = "unsaved";

let queue = Promise.resolve();
let waiting = 0;

addEventListener("beforeunload", (event) => {
  if (waiting || hasNotice(UNSAVED)) event.preventDefault();
});

/**
 * Save a change, after those before it. Resolves to whether it was saved. A change has:
 * - `scene`, as it was shown, and the `frameId` that it is about, if any;
 * - a `label` such as "Accepting", and a `subject`, which a later change shares if it overrules this one;
 * - the server's `action` and its `body`;
 * - `isOnAnyRevision`, if it holds even once the scene has been fused again;
 * - and, if it can be taken back, `reverse`, which makes the opposite change from the scene's new details.
 */
export const save = (change) => inTurn(() => send(change));

/** Take back the last change that was saved, and show the place where it was made. */
export const undo = () =>
  inTurn(async () => {
    const step = state.undoSteps.at(-1);
    if (!step) return;
    update({ undoSteps: state.undoSteps.slice(0, -1) });
    openScene(step.scene.name, step.frameId);
    await send(step);
  });

function inTurn(task) {
  waiting += 1;
  update({ isSaving: true });
  queue = queue.then(task, task).finally(() => update({ isSaving: --waiting > 0 }));
  return queue;
}

async function send(change) {
  const { scene, label, action, body, reverse } = change;
  const subject = `${UNSAVED} ${scene.key} ${change.subject}`;
  let details;
  try {
    const latest = state.scenes.find(({ key }) => key === scene.key);
    details = await post(change.isOnAnyRevision && latest ? latest : scene, action, body);
  } catch (error) {
    const again = { [error instanceof Unreachable ? "Save again" : "Try again"]: () => save(change) };
    const text = `${label} ${scene.name}: ${error.message}`;
    notify({ title: "Not saved.", text, subject, choices: again, dismissal: "Discard" });
    return false;
  }
  withdraw(subject);
  if (reverse) {
    const step = { ...change, scene: details, label: `Undoing: ${label.toLowerCase()}`, reverse: null, ...reverse(details) };
    update({ undoSteps: [...state.undoSteps, { ...step, undoes: `${label} ${scene.name}` }] });
  }
  absorb(details);
  return true;
}
