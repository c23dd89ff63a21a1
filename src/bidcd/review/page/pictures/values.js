/** The number that a picture shows at each pixel. Colours, scales and the cursor's readout all come from here. */

import { MM_PER_UNIT } from "./layers.js";

/** Give a function from a pixel's index to its millimetres, which are NaN where there are none. */
export function millimetresOf({ style, layers: names }, { frame, layers }) {
  const [first, second] = names.map((name) => layers[name]);
  if (style === "difference") return (index) => depthAt(first, index) - depthAt(second, index);
  if (style === "height") return (index) => heightAt(first, index, frame);
  return (index) => depthAt(first, index);
}

/** Give a layer's depth in millimetres, or NaN in a hole. */
export const depthAt = ({ values }, index) => values[index] * MM_PER_UNIT || NaN;

/** Give a pixel's z in the base frame, in millimetres. */
function heightAt(layer, index, { intrinsics, pose }) {
  const across = ((index % layer.width) - intrinsics.cx) / intrinsics.fx;
  const down = (Math.floor(index / layer.width) - intrinsics.cy) / intrinsics.fy;
  const zRow = pose[2];
  return depthAt(layer, index) * (zRow[0] * across + zRow[1] * down + zRow[2]) + 1000 * zRow[3];
}
