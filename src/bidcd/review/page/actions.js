/** What a reviewer can do to the open scene. */

import { neighbouringScene, openScene, showComparison } from "./navigation.js";
import { save } from "./saving.js";
import { currentFrame, state } from "./state.js";

const DECISION_LABELS = { accepted: "Accepting", rejected: "Rejecting", null: "Clearing the decision on" };

let isDeciding = false;

/** Accept or reject the scene and go on to the next, or with null clear its decision. */
export async function decide(decision) {
  // A second click or key press must not reach the next scene before anyone has looked at it.
  if (!state.isSeen || isDeciding) return;
  isDeciding = true;
  const { scene, frameId } = state;
  const isSaved = await save({
    scene,
    frameId,
    label: DECISION_LABELS[decision],
    subject: "decision",
    action: "curation",
    body: { decision },
    reverse: { body: { decision: scene.decision, lapsed: scene.lapsed } },
  });
  isDeciding = false;
  const next = neighbouringScene(1);
  if (isSaved && decision && next && state.sceneName === scene.name) openScene(next.name);
}

/** Reject the frame that is in view, or keep it if it is rejected. */
export function markFrame() {
  const frame = currentFrame();
  if (!frame || frame.id !== state.shown?.frame.id) return;
  const { id, mark, isRejected } = frame;
  const shouldKeep = isRejected;
  const earlierMark = mark === null ? { unmark: [id] } : { frames: { [id]: mark } };
  save({
    scene: state.scene,
    frameId: id,
    label: `${shouldKeep ? "Keeping" : "Rejecting"} frame ${id} of`,
    subject: `frame ${id}`,
    action: "curation",
    body: { frames: { [id]: shouldKeep } },
    reverse: { body: earlierMark },
  });
}

/** Fuse the scene with the other preset, or show that result if there already is one. */
export function retry() {
  const { scene } = state;
  if (!scene || scene.job?.stage || state.isSaving) return;
  if (scene.comparison) showComparison();
  else save({ scene, label: `Trying ${scene.otherPreset} on`, subject: "retry", action: "retry" });
}

/** Use the other preset's result. Sending the same change again takes it back. */
export function switchResult() {
  if (state.isSaving) return;
  const { scene } = state;
  save({ scene, label: `Using ${scene.otherPreset} for`, subject: "retry", action: "switch", reverse: {} });
}

export function discardOtherResult() {
  const { scene } = state;
  save({ scene, label: `Discarding the ${scene.otherPreset} result of`, subject: "retry", action: "discard" });
}

export function removePart(instance) {
  const { scene } = state;
  const { name, centre, diameter } = scene.parts.placed[instance];
  const label = `Removing ${name} from`;
  const reverse = { body: { restore: [{ name, centre, diameter }] }, isOnAnyRevision: true };
  save({ scene, label, subject: "parts", action: "placements", body: { remove: [instance] }, reverse });
}

export function restorePart(part) {
  const { scene } = state;
  save({
    scene,
    label: `Putting ${part.name} back in`,
    subject: "parts",
    action: "placements",
    body: { restore: [part] },
  });
}
