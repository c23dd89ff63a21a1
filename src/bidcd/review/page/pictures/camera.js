/** Between a frame's pixels and points in the base frame. Here a pixel's middle is half a unit from its corner. */

import { depthAt } from "./values.js";

const AXES = [0, 1, 2];
const TRANSLATION = 3; // the last column of a pose, which is the upper three rows of base_from_camera

/** Give the point in the base frame that lies at a depth behind a place in the image. Lengths are metres. */
export function unproject({ intrinsics: { fx, fy, cx, cy }, pose }, { x, y }, depth) {
  const across = ((x - 0.5 - cx) / fx) * depth;
  const down = ((y - 0.5 - cy) / fy) * depth;
  return pose.map((row) => row[0] * across + row[1] * down + row[2] * depth + row[TRANSLATION]);
}

/** Give the place in the image, and the depth in metres, of a point in the base frame. */
export function project({ intrinsics: { fx, fy, cx, cy }, pose }, point) {
  const offset = AXES.map((axis) => point[axis] - pose[axis][TRANSLATION]);
  const alongCameraAxis = (column) => AXES.reduce((sum, row) => sum + pose[row][column] * offset[row], 0);
  const [across, down, depth] = AXES.map(alongCameraAxis);
  return { x: (across / depth) * fx + cx + 0.5, y: (down / depth) * fy + cy + 0.5, depth };
}

/** Give the point of the ground truth at a place in the shown frame, or null in a hole. */
export function surfacePoint({ frame, layers: { truth }, width }, { x, y }) {
  if (!truth || x < 0 || x >= width) return null;
  const millimetres = depthAt(truth, Math.floor(y) * width + Math.floor(x));
  return millimetres ? unproject(frame, { x, y }, millimetres / 1000) : null;
}
