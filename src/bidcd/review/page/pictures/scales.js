/** Colour scales, in millimetres, that fit the region in view. */

import { legends } from "../api.js";
import { surfacePoint } from "./camera.js";

const SAMPLE_COUNT = 4000;
const OUTLYING_SHARE = 0.005; // at each end
const MIN_SPAN_MM = 4;

/** Choose the pixels that scales are fitted to: some of those in the workspace, or of all if it is out of view. */
export function samplePixels(shown, { left, top, right, bottom }, workspace) {
  const area = (right - left) * (bottom - top);
  const step = Math.ceil(Math.sqrt(area / SAMPLE_COUNT));
  const isInWorkspace = (coordinate, axis) =>
    coordinate >= workspace[2 * axis] && coordinate <= workspace[2 * axis + 1];
  const all = [];
  const inWorkspace = [];
  for (let y = top; y < bottom; y += step) {
    for (let x = left; x < right; x += step) {
      const index = y * shown.width + x;
      all.push(index);
      if (surfacePoint(shown, { x, y })?.every(isInWorkspace)) inWorkspace.push(index);
    }
  }
  return inWorkspace.length ? inWorkspace : all;
}

/** Fit a scale from the least to the greatest of some values, leaving out a few outliers. */
export function spanningScale(millimetres) {
  const sorted = Float32Array.from(millimetres).sort();
  const low = Math.floor(quantile(sorted, OUTLYING_SHARE));
  const high = Math.ceil(quantile(sorted, 1 - OUTLYING_SHARE));
  return { low, high: Math.max(high, low + MIN_SPAN_MM) };
}

/** Fit a scale that is centred on zero, and wide enough for most of some differences. */
export function differenceScale(millimetres) {
  const usual = quantile(Float32Array.from(millimetres, Math.abs).sort(), legends.differenceShare);
  const limit = legends.differenceLimits.find((candidate) => candidate >= usual) ?? legends.differenceLimits.at(-1);
  return { low: -limit, high: limit };
}

const quantile = (sorted, share) => sorted[Math.floor(share * (sorted.length - 1))] ?? 0;
