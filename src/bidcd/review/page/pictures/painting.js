/** Turning depth into shaded colour. Only the region in view is painted, and no finer than the screen shows it. */

import { legends } from "../api.js";
import { clamp } from "../dom.js";
import { MM_PER_UNIT } from "./layers.js";
import { depthScale, differenceScale } from "./scales.js";

const BLACK = [0, 0, 0];
const [LIGHT_X, LIGHT_Y, LIGHT_Z] = legends.towardsLight;

/** By style: the scale, each pixel's colour, and the depth whose relief shades it. */
const PAINTERS = {
  depth([layer], truth, region) {
    const scale = depthScale(layer, truth, region);
    const colourOf = lookUp(legends.depthColours, scale);
    return { scale, relief: layer, colourAt: (index) => (layer.values[index] ? colourOf(layer.values[index]) : BLACK) };
  },

  difference([first, second], truth, region) {
    const scale = differenceScale(first, second, region);
    const colourOf = lookUp(legends.differenceColours, scale);
    const colourAt = (index) => {
      if (!second.values[index]) return BLACK;
      return first.values[index] ? colourOf(first.values[index] - second.values[index]) : legends.missingColour;
    };
    return { scale, relief: truth, colourAt };
  },

  source([layer], truth) {
    return { scale: null, relief: truth, colourAt: (index) => legends.sources[layer.values[index]].colour };
  },
};

/** Paint every `step`th pixel of a region. Gives the pixels and their scale. */
export function paint(kind, { frame, layers, width }, region, step) {
  const own = kind.layers.map((name) => layers[name]);
  const { scale, relief, colourAt } = PAINTERS[kind.style](own, layers.truth, region);
  const pixels = new ImageData(Math.ceil((region.right - region.left) / step), Math.ceil((region.bottom - region.top) / step));
  const { data } = pixels;
  let place = 0;
  for (let y = region.top; y < region.bottom; y += step) {
    for (let x = region.left; x < region.right; x += step) {
      const colour = colourAt(y * width + x);
      const light = relief ? shading(relief, x, y, step, frame.lens.fx) : 1;
      data[place++] = colour[0] * light;
      data[place++] = colour[1] * light;
      data[place++] = colour[2] * light;
      data[place++] = 255;
    }
  }
  return { pixels, scale };
}

function lookUp(colours, { low, high }) {
  const last = colours.length - 1;
  return (units) => colours[Math.round(clamp((units * MM_PER_UNIT - low) / (high - low), 0, 1) * last)];
}

/** How brightly the surface at a pixel is lit, up to 1. A neighbour that is a hole counts as level. */
function shading({ width, values }, x, y, reach, focalLength) {
  const index = y * width + x;
  const depth = values[index];
  if (!depth) return 1;
  const left = (x >= reach && values[index - reach]) || depth;
  const right = (x + reach < width && values[index + reach]) || depth;
  const above = (y >= reach && values[index - reach * width]) || depth;
  const below = values[index + reach * width] || depth;

  const span = (2 * reach * depth) / focalLength;
  const across = (right - left) / span;
  const down = (below - above) / span;
  const facing = (LIGHT_X * across + LIGHT_Y * down - LIGHT_Z) / Math.sqrt(across * across + down * down + 1);
  return legends.ambientLight + (1 - legends.ambientLight) * clamp(facing, 0, 1);
}
