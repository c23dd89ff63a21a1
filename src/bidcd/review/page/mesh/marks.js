/** The cameras and the placed parts, as SVG over the mesh, so that going to another frame does not redraw the mesh. */

import { svgElement } from "../dom.js";
import { unproject } from "../pictures/camera.js";
import { currentFrame, update } from "../state.js";

const FRUSTUM_DEPTH = 0.035; // metres

/** `toScreen` gives a point's [x, y] in the view, or null if it is behind the viewer. */
export function cameraMarks({ frames }, toScreen) {
  const current = currentFrame();
  const others = frames.filter((frame) => frame !== current).reverse(); // the worst end up on top
  return [...others, current].map((frame) => {
    const [apex, ...corners] = frustumOf(frame).map(toScreen);
    if (!apex || corners.includes(null)) return null;
    const sides = corners.map((corner, index) => `M${apex}L${corner}L${corners[(index + 1) % corners.length]}Z`);
    const classes = ["camera", frame.level, frame.isRejected && "rejected", frame === current && "current"];
    const title = svgElement("title", {}, `Frame ${frame.id}, ${frame.camera}`);
    const mark = svgElement("path", { d: sides.join(""), class: classes.filter(Boolean).join(" ") }, title);
    mark.onclick = () => update({ frameId: frame.id });
    return mark;
  });
}

export function partMarks({ parts }, toScreen) {
  return (parts?.placed ?? []).map(({ centre }, instance) => {
    const place = toScreen(centre);
    return place && svgElement("text", { x: place[0], y: place[1] }, instance);
  });
}

/** Give a camera's centre and the four corners of its image, in the base frame. */
function frustumOf(frame) {
  const right = 2 * frame.intrinsics.cx;
  const bottom = 2 * frame.intrinsics.cy;
  const corners = [
    { x: 0, y: 0 },
    { x: right, y: 0 },
    { x: right, y: bottom },
    { x: 0, y: bottom },
  ];
  return [unproject(frame, corners[0], 0), ...corners.map((corner) => unproject(frame, corner, FRUSTUM_DEPTH))];
}
