/** Lighting a depth image, which shows relief that colour alone hides. */

import { legends } from "../api.js";

let cached = null; // the last result, since several panels are shaded by the same ground truth

/** How brightly the surface is lit at each pixel of a grid, up to 1, row by row. */
export function shading(layer, grid, focalLength) {
  const key = JSON.stringify(grid);
  const isCached = cached?.layer === layer && cached.key === key;
  if (!isCached) cached = { layer, key, lights: lambertShading(layer, grid, focalLength) };
  return cached.lights;
}

/** Shade by normals from central differences. A neighbour that is a hole counts as level with the pixel. */
function lambertShading({ width, values }, { left, top, right, bottom, step, columns, rows }, focalLength) {
  const { ambientLight, towardsLight } = legends;
  const [lightX, lightY, lightZ] = towardsLight;
  const lights = new Float32Array(columns * rows).fill(1);
  const rowStep = step * width;
  let gridIndex = 0;
  for (let y = top; y < bottom; y += step) {
    for (let x = left; x < right; x += step, gridIndex += 1) {
      const index = y * width + x;
      const depth = values[index];
      if (!depth) continue;
      const before = (x >= step ? values[index - step] : 0) || depth;
      const after = (x + step < width ? values[index + step] : 0) || depth;
      const above = (index >= rowStep ? values[index - rowStep] : 0) || depth;
      const below = (index + rowStep < values.length ? values[index + rowStep] : 0) || depth;

      const inverseSpan = focalLength / (2 * step * depth); // of the distance between the two neighbours
      const slopeAcross = (after - before) * inverseSpan;
      const slopeDown = (below - above) * inverseSpan;
      const normalLength = Math.sqrt(slopeAcross * slopeAcross + slopeDown * slopeDown + 1);
      const facing = (lightX * slopeAcross + lightY * slopeDown - lightZ) / normalLength;
      lights[gridIndex] = ambientLight + (1 - ambientLight) * (facing > 0 ? facing : 0);
    }
  }
  return lights;
}
