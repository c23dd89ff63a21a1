/** Lighting a depth image, which shows relief that colour alone hides. */

import { legends } from "../api.js";

let last = null; // several panels are shaded by the ground truth

/** How brightly the surface is lit at each pixel of a grid, up to 1, row by row. */
export function shading(layer, grid, focalLength) {
  const key = JSON.stringify(grid);
  if (last?.layer !== layer || last.key !== key) last = { layer, key, lights: light(layer, grid, focalLength) };
  return last.lights;
}

/** A neighbour that is a hole counts as level. */
function light({ width, values }, { left, top, right, bottom, step, columns, rows }, focalLength) {
  const { ambientLight, towardsLight } = legends;
  const [lightX, lightY, lightZ] = towardsLight;
  const lights = new Float32Array(columns * rows).fill(1);
  const rowStep = step * width;
  let place = 0;
  for (let y = top; y < bottom; y += step) {
    for (let x = left; x < right; x += step, place += 1) {
      const index = y * width + x;
      const depth = values[index];
      if (!depth) continue;
      const before = (x >= step ? values[index - step] : 0) || depth;
      const after = (x + step < width ? values[index + step] : 0) || depth;
      const above = (index >= rowStep ? values[index - rowStep] : 0) || depth;
      const below = (index + rowStep < values.length ? values[index + rowStep] : 0) || depth;

      const perSpan = focalLength / (2 * step * depth);
      const across = (after - before) * perSpan;
      const down = (below - above) * perSpan;
      const facing = (lightX * across + lightY * down - lightZ) / Math.sqrt(across * across + down * down + 1);
      lights[place] = ambientLight + (1 - ambientLight) * (facing > 0 ? facing : 0);
    }
  }
  return lights;
}
