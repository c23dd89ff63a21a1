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
  const sampled = (at) => samples.map(at).filter(Number.isFinite);
  let scale;
  if (kind.style === "difference") {
    scale = differenceScale(sampled(valueAt));
  } else {
    // All depth pictures take their scale from the ground truth, so that one colour is one depth in all of them.
    const ofTruth =
      kind.style === "depth" && shown.layers.truth ? sampled((index) => depthAt(shown.layers.truth, index)) : [];
    scale = spanningScale(ofTruth.length ? ofTruth : sampled(valueAt));
  }

  const colours = kind.style === "difference" ? legends.differenceColours : legends.depthColours;
  const colourAt = (index) => {
    const share = (valueAt(index) - scale.low) / (scale.high - scale.low);
    if (Number.isNaN(share)) return second?.values[index] ? legends.missingColour : BLACK;
    return colours[Math.round(clamp(share, 0, 1) * (colours.length - 1))];
  };
  return { scale, colourAt };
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
  const lights = relief && shading(relief, grid, frame.lens.fx);

  const pixels = new ImageData(grid.columns, grid.rows);
  const { data } = pixels;
  let place = 0;
  for (let y = region.top; y < region.bottom; y += step) {
    for (let x = region.left; x < region.right; x += step, place += 1) {
      const colour = colourAt(y * width + x);
      const light = lights ? lights[place] : 1;
      data[4 * place] = colour[0] * light;
      data[4 * place + 1] = colour[1] * light;
      data[4 * place + 2] = colour[2] * light;
      data[4 * place + 3] = 255;
    }
  }
  return { pixels, scale };
}
