/** Between a frame's pixels and points in the base frame. Here a pixel's middle is half a unit from its corner. */

import { depthAt } from "./values.js";

const AXES = [0, 1, 2];

/** The point, in metres, that lies at `depth` metres behind a place in the image. */
export function unproject({ lens, pose }, { x, y }, depth) {
  const seen = [((x - 0.5 - lens.cx) / lens.fx) * depth, ((y - 0.5 - lens.cy) / lens.fy) * depth, depth];
  return pose.map((row) => row[0] * seen[0] + row[1] * seen[1] + row[2] * seen[2] + row[3]);
}

export function project({ lens, pose }, point) {
  const offset = AXES.map((axis) => point[axis] - pose[axis][3]);
  const [across, down, depth] = AXES.map((column) =>
    AXES.reduce((sum, row) => sum + pose[row][column] * offset[row], 0),
  );
  return { x: (across / depth) * lens.fx + lens.cx + 0.5, y: (down / depth) * lens.fy + lens.cy + 0.5, depth };
}

/** The point of the ground truth at a place in the shown frame, or null in a hole. */
export function surfacePoint({ frame, layers: { truth }, width }, { x, y }) {
  const millimetres = truth && x >= 0 && x < width && depthAt(truth, Math.floor(y) * width + Math.floor(x));
  return millimetres ? unproject(frame, { x, y }, millimetres / 1000) : null;
}
