/** The frames as bars, on one track for each camera. A tall bar is a bad frame. */

import { markFrame } from "../actions.js";
import { byId, element, fill, option, percent, singleClick } from "../dom.js";
import { orderedFrames } from "../ordering.js";
import { currentFrame, state, update, watch } from "../state.js";

const MAX_LABELLED = 40; // frames. Narrower bars have no room for their number

/** `minFullBar` is the least value that a full bar stands for, so that a good scene's bars stay low. */
const MEASURES = {
  unconfirmed: { label: "Unconfirmed depth", read: ({ agreement }) => 1 - agreement, minFullBar: 0.5, format: percent },
  pose: { label: "Pose error", read: ({ shift_mm }) => shift_mm, minFullBar: 3, format: (mm) => `${mm.toFixed(1)} mm` },
  holes: { label: "Inner holes", read: ({ inner_holes }) => inner_holes, minFullBar: 0.1, format: percent },
};

export function showTimeline() {
  fill(
    byId("frame-measure"),
    Object.entries(MEASURES).map(([name, { label }]) => option(name, label)),
  );
  byId("frame-measure").onchange = showTracks;
  byId("frame-order").onchange = ({ target }) => update({ frameOrder: target.value });
  byId("mark-frame").onclick = singleClick(markFrame);

  watch(({ scene }) => [scene?.key], chooseMeasure);
  watch(({ scene, frameOrder }) => [scene, frameOrder], showTracks);
  watch(() => [currentFrame()], showCurrentFrame);
}

function chooseMeasure({ scene }) {
  const hasStrayPoses = scene?.frames.some(({ isStray }) => isStray);
  byId("frame-measure").value = hasStrayPoses ? "pose" : "unconfirmed";
}

function showTracks() {
  const frames = orderedFrames();
  const measure = MEASURES[byId("frame-measure").value];
  const values = frames.map(({ measures }) => measure.read(measures) || 0);
  const fullBar = Math.max(measure.minFullBar, ...values);
  const cameras = [...new Set(frames.map(({ camera }) => camera))].sort();

  const bars = frames.map((frame, index) => {
    const valueText = `${measure.label.toLowerCase()} ${measure.format(values[index])}`;
    const node = bar(frame, valueText, frames.length <= MAX_LABELLED);
    const gridRow = cameras.indexOf(frame.camera) + 1;
    const gridColumn = index + 2; // the first column has the cameras' names
    node.style.gridArea = `${gridRow} / ${gridColumn}`;
    node.style.setProperty("--height", percent(values[index] / fullBar));
    return node;
  });
  byId("frame-order").value = state.frameOrder;
  fill(
    byId("tracks"),
    cameras.map((camera) => element("span", { title: camera }, camera)),
    bars,
  );
  showCurrentFrame();
}

function bar({ id, camera, level, note, isRejected }, valueText, isLabelled) {
  const title = [`Frame ${id}`, camera, valueText, note, isRejected && "rejected"].filter(Boolean).join(", ");
  const properties = { title, value: id, tabIndex: -1, onclick: () => update({ frameId: id }) };
  return element(`button.${level ?? ""}.${isRejected ? "rejected" : ""}`, properties, isLabelled && id);
}

function showCurrentFrame() {
  const frame = currentFrame();
  fill(byId("frame-name"), frame && `Frame ${frame.id}`);
  fill(
    byId("frame-note"),
    frame?.isRejected && element("span.decision.rejected", {}, "Rejected"),
    frame?.camera,
    frame?.note && element(`span.toned.${frame.level}`, {}, frame.note),
  );
  fill(byId("mark-frame"), `${frame?.isRejected ? "Keep" : "Reject"} frame `, element("kbd", {}, "F"));

  byId("tracks").querySelector("[aria-current]")?.removeAttribute("aria-current");
  const current = frame && byId("tracks").querySelector(`[value="${frame.id}"]`);
  current?.setAttribute("aria-current", "true");
  current?.scrollIntoView({ block: "nearest", inline: "nearest" });
}
