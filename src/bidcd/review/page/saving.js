/** Sends changes to the server in the order that they were made, and remembers how to take each back. */

import { post } from "./api.js";
import { takeChangedScene } from "./dataset.js";
import { openScene } from "./navigation.js";
import { notify, withdraw } from "./notices.js";
import { state, update } from "./state.js";

let queue = Promise.resolve();
let queuedCount = 0;

addEventListener("beforeunload", (event) => {
  if (queuedCount || state.undoSteps.some(({ unsavedSubject }) => unsavedSubject)) event.preventDefault();
});

/**
 * Save a change, after those before it. Resolves to whether it was saved. A change has:
 * - `scene`, as it was shown, and the `frameId` that it is about, if any;
 * - a `label` such as "Accepting", and a `subject`, which a later change shares if it overrules this one;
 * - the server's `action` and its `body`;
 * - `isOnAnyRevision`, if it holds even once the scene has been fused again;
 * - `reverse`, if it can be undone: the properties that must differ for the change that undoes it.
 */
export const save = (change) => enqueue(() => send(change));

/** Take back the last change, and show the place where it was made. One that was not saved is discarded. */
export const undo = () =>
  enqueue(async () => {
    const step = state.undoSteps.at(-1);
    if (!step) return;
    if (step.unsavedSubject) return forgetUnsaved(step.unsavedSubject);
    update({ undoSteps: state.undoSteps.slice(0, -1) });
    openScene(step.opposite.scene.name, step.opposite.frameId);
    await send(step.opposite);
  });

function enqueue(task) {
  queuedCount += 1;
  update({ isSaving: true });
  queue = queue.then(task, task).finally(() => {
    queuedCount -= 1;
    update({ isSaving: queuedCount > 0 });
  });
  return queue;
}

async function send(change) {
  const { scene, label, action, body, reverse, isOnAnyRevision } = change;
  const subject = `${scene.key} ${change.subject}`;
  const description = `${label} ${scene.name}`;
  const latest = state.scenes.find(({ key }) => key === scene.key) ?? scene;
  let details;
  try {
    details = await post(isOnAnyRevision ? latest : scene, action, body);
  } catch (error) {
    forgetUnsaved(subject);
    const choices = { "Save again": () => save(change), Discard: () => forgetUnsaved(subject) };
    notify(subject, { title: "Not saved.", text: `${description}: ${error.message}`, isFault: true, choices });
    addUndoStep({ description, unsavedSubject: subject });
    return false;
  }
  forgetUnsaved(subject);
  if (reverse) {
    const opposite = { ...change, scene: details, label: "Undoing a change to", reverse: null, ...reverse };
    addUndoStep({ description, opposite });
  }
  takeChangedScene(details);
  return true;
}

function addUndoStep(step) {
  update({ undoSteps: [...state.undoSteps, step] });
}

function forgetUnsaved(subject) {
  withdraw(subject);
  update({ undoSteps: state.undoSteps.filter(({ unsavedSubject }) => unsavedSubject !== subject) });
}
