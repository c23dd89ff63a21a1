/** Keeps a part in view from frame to frame, so that it can be judged from all sides. */

import { clamp } from "../dom.js";
import { WHOLE_IMAGE, state } from "../state.js";
import { project, surfacePoint } from "./camera.js";

export const MAX_ZOOM = 64;

const SEARCH_OFFSETS = [0, 0.05, -0.05, 0.15, -0.15]; // of the view, in case its middle is a hole

// The place that the last view was made for. It is kept through frames that do not see it.
let followed = null;

/** Choose the view for a frame that is about to be shown. */
export function viewIn(next) {
  const isNewTarget = state.target && state.target !== followed?.target;
  const isAnotherFrame = state.shown && next.frame.id !== state.shown.frame.id;
  if (!isNewTarget && !isAnotherFrame) return state.view;

  const place = isNewTarget ? state.target : placeToFollow();
  if (!place) return state.view;
  followed = { place, view: viewOf(place, next), target: state.target, sceneName: state.sceneName };
  return followed.view;
}

/** Keep to the same place, unless the reviewer has zoomed or panned since. */
function placeToFollow() {
  const isViewUntouched = followed?.view === state.view && followed.sceneName === state.sceneName;
  return isViewUntouched ? followed.place : placeInView(state.shown, state.view);
}

/** Give the point of the surface in the middle of a zoomed view, and the view's height there, in metres. */
function placeInView(shown, view) {
  if (view.zoom === 1) return null;
  for (const offset of SEARCH_OFFSETS) {
    const pixel = { x: (view.x + offset / view.zoom) * shown.width, y: view.y * shown.height };
    const point = surfacePoint(shown, pixel);
    if (!point) continue;
    const heightInPixels = shown.height / view.zoom;
    const { depth } = project(shown.frame, point);
    return { point, size: (heightInPixels / shown.frame.intrinsics.fy) * depth };
  }
  return null;
}

/** Give the view that a place fills. A frame that does not see the place is shown whole. */
function viewOf({ point, size }, { frame, width, height }) {
  const { x, y, depth } = project(frame, point);
  if (depth <= 0 || x < 0 || x > width || y < 0 || y > height) return { ...WHOLE_IMAGE };
  const sizeInPixels = (size / depth) * frame.intrinsics.fy;
  return { x: x / width, y: y / height, zoom: clamp(height / sizeInPixels, 1, MAX_ZOOM) };
}
