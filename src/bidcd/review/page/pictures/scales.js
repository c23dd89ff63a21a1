/** Colour scales, in millimetres, that fit the region in view. */

import { legends } from "../api.js";
import { MM_PER_UNIT } from "./layers.js";

const SAMPLES = 5000;
const OUTLYING_SHARE = 0.01; // at each end
const MIN_DEPTH_SPAN_MM = 4;

/** All depth pictures take their scale from the ground truth, so that one colour is one depth in all of them. */
export function depthScale(layer, truth, region) {
  const sampled = ({ width, values }) => sortedSamples(width, region, (index) => values[index] || null);
  let depths = sampled(truth ?? layer);
  if (!depths.length) depths = sampled(layer);
  const low = Math.floor(quantile(depths, OUTLYING_SHARE));
  return { low, high: Math.max(Math.ceil(quantile(depths, 1 - OUTLYING_SHARE)), low + MIN_DEPTH_SPAN_MM) };
}

export function differenceScale(first, second, region) {
  const distance = (index) =>
    first.values[index] && second.values[index] ? Math.abs(first.values[index] - second.values[index]) : null;
  const usual = quantile(sortedSamples(first.width, region, distance), legends.differenceShare);
  const limit = legends.differenceLimits.find((one) => one >= usual) ?? legends.differenceLimits.at(-1);
  return { low: -limit, high: limit };
}

function sortedSamples(width, { left, top, right, bottom }, unitsAt) {
  const step = Math.ceil(Math.sqrt(((right - left) * (bottom - top)) / SAMPLES)) || 1;
  const samples = [];
  for (let y = top; y < bottom; y += step) {
    for (let x = left; x < right; x += step) {
      const units = unitsAt(y * width + x);
      if (units !== null) samples.push(units * MM_PER_UNIT);
    }
  }
  return Float32Array.from(samples).sort();
}

const quantile = (sorted, share) => sorted[Math.floor(share * (sorted.length - 1))] ?? 0;
