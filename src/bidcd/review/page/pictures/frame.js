/** Loads the images of the frame that is asked for, and hands them to all panels at once. */

import { neighbouringFrame } from "../navigation.js";
import { currentFrame, state, update, watch } from "../state.js";
import { neededLayers } from "./kinds.js";
import { loadLayer } from "./layers.js";
import { viewIn } from "./tracking.js";

const SEEN_AFTER_MS = 500; // longer than a double click

let isLoading = false;
let seenTimer;

/** Identify the images that the panels should show now. */
const wantedImages = () =>
  state.scene && [state.scene.key, state.scene.imagesStamp, currentFrame().id, neededLayers()].join();

export function followFrame() {
  watch(() => [wantedImages()], loadFrame);
  watch(({ isOnline }) => [isOnline], reloadFailedImages);
  watch(({ shown }) => [shown === null], restartSeenTimer);
  watch(({ target }) => [target], closeInOnTarget);
}

/** Load and show the current frame. Only one loads at a time, so a key that is held down leaves no queue behind. */
export async function loadFrame() {
  if (isLoading || !state.scene) return;
  const request = wantedImages();
  const frame = currentFrame();
  isLoading = true;
  const shown = await loadImages(state.scene, frame);
  isLoading = false;
  if (request !== wantedImages()) return loadFrame();

  update({ shown, view: viewIn(shown) });
  const next = neighbouringFrame(1);
  if (next && state.isOnline) loadImages(state.scene, next); // into the cache
}

/** Load the needed layers. Gives each layer's image or the reason why there is none, and the images' size. */
async function loadImages(scene, frame) {
  const layers = {};
  const errors = {};
  const load = async (name) => {
    try {
      layers[name] = await loadLayer(scene, frame.id, name);
    } catch (error) {
      errors[name] = error.message;
    }
  };
  await Promise.all(neededLayers().map(load));
  const { width, height } = layers.truth ?? Object.values(layers)[0] ?? { width: 1, height: 1 };
  return { frame, layers, errors, width, height };
}

function reloadFailedImages({ isOnline, shown }) {
  if (isOnline && shown && Object.keys(shown.errors).length > 0) loadFrame();
}

function restartSeenTimer({ shown }) {
  clearTimeout(seenTimer);
  if (shown) seenTimer = setTimeout(() => update({ isSeen: true }), SEEN_AFTER_MS);
}

/** If another frame is still loading, `loadFrame` closes in once it has come. */
function closeInOnTarget({ target, shown }) {
  if (target && shown?.frame.id === currentFrame().id) update({ view: viewIn(shown) });
}
