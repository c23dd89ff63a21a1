/** Colour scales, in millimetres, that fit the region in view. */

import { legends } from "../api.js";
import { surfacePoint } from "./camera.js";

const SAMPLES = 4000;
const OUTLYING_SHARE = 0.005; // at each end
const MIN_SPAN_MM = 4;

/** Choose the pixels that scales are fitted to: some of those in the workspace, or of all if it is out of view. */
export function samplePixels(shown, { left, top, right, bottom }, workspace) {
  const step = Math.ceil(Math.sqrt(((right - left) * (bottom - top)) / SAMPLES));
  const isInWorkspace = (coordinate, axis) =>
    coordinate >= workspace[2 * axis] && coordinate <= workspace[2 * axis + 1];
  const [all, inWorkspace] = [[], []];
  for (let y = top; y < bottom; y += step) {
    for (let x = left; x < right; x += step) {
      const index = y * shown.width + x;
      all.push(index);
      if (surfacePoint(shown, { x, y })?.every(isInWorkspace)) inWorkspace.push(index);
    }
  }
  return inWorkspace.length ? inWorkspace : all;
}

/** From the least to the greatest of some millimetres, but for a few outliers. */
export function spanningScale(millimetres) {
  const sorted = Float32Array.from(millimetres).sort();
  const low = Math.floor(quantile(sorted, OUTLYING_SHARE));
  return { low, high: Math.max(Math.ceil(quantile(sorted, 1 - OUTLYING_SHARE)), low + MIN_SPAN_MM) };
}

/** Centred on zero, and as wide as most of some differences. */
export function differenceScale(millimetres) {
  const usual = quantile(Float32Array.from(millimetres, Math.abs).sort(), legends.differenceShare);
  const limit = legends.differenceLimits.find((one) => one >= usual) ?? legends.differenceLimits.at(-1);
  return { low: -limit, high: limit };
}

const quantile = (sorted, share) => sorted[Math.floor(share * (sorted.length - 1))] ?? 0;
