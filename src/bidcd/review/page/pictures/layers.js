/** Loading a frame's images, and keeping the latest. */

import { get } from "../api.js";

const MAX_KEPT = 40; // about 100 MB at 720p
export const MM_PER_UNIT = 0.1;

const kept = new Map();

/** Colour comes as a bitmap. Any other layer has a `width`, a `height` and uint16 `values`, with 0 for none. */
export function loadLayer(scene, frameId, name) {
  const path = `scenes/${scene.key}/frames/${frameId}/${name === "other" ? "truth?other" : name}`;
  const key = `${scene.imagesStamp} ${path}`;
  const layer = kept.get(key) ?? (name === "colour" ? loadColour(path) : loadValues(path));
  kept.delete(key);
  kept.set(key, layer);
  if (kept.size > MAX_KEPT) kept.delete(kept.keys().next().value);
  layer.catch(() => kept.delete(key));
  return layer;
}

async function loadColour(path) {
  const file = await get(path, "blob");
  return createImageBitmap(file).catch(() => {
    throw new Error("The colour image is damaged.");
  });
}

async function loadValues(path) {
  const numbers = new Uint16Array(await get(path, "arrayBuffer"));
  return { width: numbers[0], height: numbers[1], values: numbers.subarray(2) };
}
