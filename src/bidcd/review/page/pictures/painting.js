/** Turning depth into shaded colour. Only the region in view is painted, and no finer than the screen shows it. */

import { legends } from "../api.js";
import { clamp } from "../dom.js";
import { differenceScale, samplePixels, spanningScale } from "./scales.js";
import { shading } from "./shading.js";
import { depthAt, millimetresOf } from "./values.js";

const BLACK = [0, 0, 0];

/** Give a picture's scale, fitted to the `samples`, and a function from a pixel's index to its colour. */
function colouring(kind, shown, samples) {
  const [first, second] = kind.layers.map((name) => shown.layers[name]);
  if (kind.style === "source") return { scale: null, colourAt: (index) => legends.sources[first.values[index]].colour };

  const valueAt = millimetresOf(kind, shown);
  const scale = fitScale(kind, shown, samples);
  const colours = kind.style === "difference" ? legends.differenceColours : legends.depthColours;
  const colourAt = (index) => {
    const share = (valueAt(index) - scale.low) / (scale.high - scale.low);
    const isHole = Number.isNaN(share);
    if (isHole) return second?.values[index] ? legends.missingColour : BLACK;
    return colours[Math.round(clamp(share, 0, 1) * (colours.length - 1))];
  };
  return { scale, colourAt };
}

function fitScale(kind, shown, samples) {
  const sampled = (valueAt) => samples.map(valueAt).filter(Number.isFinite);
  // All depth pictures take their scale from the ground truth, so that one colour is one depth in all of them.
  if (kind.style === "depth" && shown.layers.truth) {
    const truths = sampled((index) => depthAt(shown.layers.truth, index));
    if (truths.length > 0) return spanningScale(truths);
  }
  const values = sampled(millimetresOf(kind, shown));
  return kind.style === "difference" ? differenceScale(values) : spanningScale(values);
}

/** Paint every `step`th pixel of a region of the shown frame. Gives the pixels and their scale. */
export function paint(kind, shown, { region, step, workspace }) {
  const { frame, layers, width } = shown;
  const { scale, colourAt } = colouring(kind, shown, samplePixels(shown, region, workspace));
  const grid = {
    ...region,
    step,
    columns: Math.ceil((region.right - region.left) / step),
    rows: Math.ceil((region.bottom - region.top) / step),
  };
  const relief = kind.style === "depth" ? layers[kind.layers[0]] : layers.truth;
  const lights = relief && shading(relief, grid, frame.intrinsics.fx);

  const pixels = new ImageData(grid.columns, grid.rows);
  const { data } = pixels;
  let gridIndex = 0;
  for (let y = region.top; y < region.bottom; y += step) {
    for (let x = region.left; x < region.right; x += step, gridIndex += 1) {
      const colour = colourAt(y * width + x);
      const light = lights ? lights[gridIndex] : 1;
      data[4 * gridIndex] = colour[0] * light;
      data[4 * gridIndex + 1] = colour[1] * light;
      data[4 * gridIndex + 2] = colour[2] * light;
      data[4 * gridIndex + 3] = 255;
    }
  }
  return { pixels, scale };
}
