/** Loading a frame's images, with a cache of those used last. */

import { get } from "../api.js";

const MAX_CACHED_LAYERS = 40; // about 100 MB at 720p
export const MM_PER_UNIT = 0.1;

const cache = new Map(); // promises of layers. A Map keeps the order of insertion, so the first is the least recent

/** Colour comes as a bitmap. Any other layer has a `width`, a `height` and uint16 `values`, with 0 for none. */
export function loadLayer(scene, frameId, name) {
  const resource = name === "other" ? "truth?other" : name;
  const path = `scenes/${scene.key}/frames/${frameId}/${resource}`;
  const key = `${scene.imagesStamp} ${path}`;
  const layer = cache.get(key) ?? (name === "colour" ? loadColour(path) : loadValues(path));
  cache.delete(key);
  cache.set(key, layer);
  if (cache.size > MAX_CACHED_LAYERS) cache.delete(cache.keys().next().value);
  layer.catch(() => cache.delete(key));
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
  const [width, height] = numbers;
  return { width, height, values: numbers.subarray(2) };
}
