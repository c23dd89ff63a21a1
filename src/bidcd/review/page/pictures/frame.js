/** Loads the images of the frame that is asked for, and hands them to all panels at once. */

import { neighbouringFrame } from "../navigation.js";
import { currentFrame, state, update, watch } from "../state.js";
import { neededLayers } from "./kinds.js";
import { loadLayer } from "./layers.js";
import { viewIn } from "./tracking.js";

const GLANCE_MS = 500; // longer than a double click

let isLoading = false;
let glance;

const wanted = () =>
  state.scene && [state.scene.key, state.scene.imagesStamp, currentFrame().id, neededLayers()].join();

export function followFrame() {
  watch(() => [wanted()], loadFrame);
  watch(
    ({ isOnline }) => [isOnline],
    ({ isOnline, shown }) => isOnline && shown && Object.keys(shown.errors).length && loadFrame(),
  );
  watch(({ shown }) => [shown === null], startGlance);
  watch(
    ({ target }) => [target],
    ({ target, shown }) => target && shown?.frame.id === currentFrame().id && update({ view: viewIn(shown) }),
  );
}

/** Only one frame loads at a time, so a key that is held down leaves no queue behind. */
export async function loadFrame() {
  if (isLoading || !state.scene) return;
  const [request, frame] = [wanted(), currentFrame()];
  isLoading = true;
  const shown = await imagesOf(state.scene, frame);
  isLoading = false;
  if (request !== wanted()) return loadFrame();

  update({ shown, view: viewIn(shown) });
  const next = neighbouringFrame(1);
  if (next && state.isOnline) imagesOf(state.scene, next);
}

/** Each layer's image or the reason why there is none, and their size. */
async function imagesOf(scene, frame) {
  const [layers, errors] = [{}, {}];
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

function startGlance({ shown }) {
  clearTimeout(glance);
  if (shown) glance = setTimeout(() => update({ isSeen: true }), GLANCE_MS);
}
