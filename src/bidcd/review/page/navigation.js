/** Moving among scenes, frames and pictures. */

import { listedScenes, orderedFrames } from "./ordering.js";
import { USUAL_PICTURES, WHOLE_IMAGE, currentFrame, state, update } from "./state.js";

const DETAIL_PANEL = 2; // where a finding's own picture goes

/** Nothing of one scene may stay in view under another's name. */
export const NO_SCENE_LOADED = {
  scene: null,
  sceneError: null,
  shown: null,
  cursor: null,
  target: null,
  isSeen: false,
};

/** Open a scene, by default at its worst frame. No name opens the overview. */
export function openScene(sceneName, frameId = null) {
  if (sceneName === state.sceneName) update({ frameId: frameId ?? state.frameId });
  else update({ ...NO_SCENE_LOADED, sceneName, frameId, view: WHOLE_IMAGE });
}

export function openFirstUndecided() {
  const scenes = listedScenes();
  const first = scenes.find(({ decision }) => decision === null) ?? scenes[0];
  if (first) openScene(first.name);
}

export function neighbouringScene(step) {
  const scenes = listedScenes();
  return scenes[scenes.findIndex(({ name }) => name === state.sceneName) + step];
}

export function stepScene(step) {
  const next = neighbouringScene(step);
  if (next) openScene(next.name);
}

export function neighbouringFrame(step) {
  const frames = orderedFrames();
  return frames[frames.indexOf(currentFrame()) + step];
}

export function stepFrame(step) {
  const next = neighbouringFrame(step);
  if (next) update({ frameId: next.id });
}

export function choosePicture(panel, name) {
  const pictures = USUAL_PICTURES.map((usual, index) => state.pictures[index] ?? usual);
  pictures[panel] = name;
  update({ pictures });
}

export function toggleLarge(panel) {
  update({ largePanel: state.largePanel === panel ? null : panel });
}

/** Show a frame in the picture that makes some fault plain, and close in on a place if one is given. */
export function showEvidence({ frameId = state.frameId, picture, target }) {
  if (!state.pictures.includes(picture)) choosePicture(DETAIL_PANEL, picture);
  update(target ? { frameId, target } : { frameId });
}

/** Show the results of the two presets and their difference. The last panel stays as it is. */
export function showComparison() {
  update({ pictures: ["other", "truth", "other-change", state.pictures[3]], largePanel: null });
}
