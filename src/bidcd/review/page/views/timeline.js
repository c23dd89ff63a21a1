/** The frames as bars, on one track for each camera. A tall bar is a bad frame. */

import { markFrame } from "../actions.js";
import { byId, element, fill, option, percent, singleClick } from "../dom.js";
import { orderedFrames } from "../ordering.js";
import { currentFrame, state, update, watch } from "../state.js";

const MAX_LABELLED = 40; // frames. Narrower bars have no room for their number

/** `floor` is the least that a full bar stands for, so that a sound scene looks calm. */
const MEASURES = {
  unconfirmed: { label: "Unconfirmed depth", of: ({ agreement }) => 1 - agreement, floor: 0.5, text: percent },
  pose: { label: "Pose error", of: ({ shift_mm }) => shift_mm, floor: 3, text: (mm) => `${mm.toFixed(1)} mm` },
  holes: { label: "Inner holes", of: ({ inner_holes }) => inner_holes, floor: 0.1, text: percent },
};

export function showTimeline() {
  fill(
    byId("frame-measure"),
    Object.entries(MEASURES).map(([name, { label }]) => option(name, label)),
  );
  byId("frame-measure").onchange = showTracks;
  byId("frame-order").onchange = ({ target }) => update({ frameOrder: target.value });
  byId("mark-frame").onclick = singleClick(markFrame);

  watch(
    ({ scene }) => [scene?.key],
    ({ scene }) =>
      (byId("frame-measure").value = scene?.frames.some(({ isStray }) => isStray) ? "pose" : "unconfirmed"),
  );
  watch(({ scene, frameOrder }) => [scene, frameOrder], showTracks);
  watch(() => [currentFrame()], showCurrentFrame);
}

function showTracks() {
  const frames = orderedFrames();
  const measure = MEASURES[byId("frame-measure").value];
  const values = frames.map(({ measures }) => measure.of(measures) || 0);
  const fullBar = Math.max(measure.floor, ...values);
  const cameras = [...new Set(frames.map(({ camera }) => camera))].sort();

  const bars = frames.map((frame, index) => {
    const made = bar(
      frame,
      `${measure.label.toLowerCase()} ${measure.text(values[index])}`,
      frames.length <= MAX_LABELLED,
    );
    made.style.gridArea = `${cameras.indexOf(frame.camera) + 1} / ${index + 2}`;
    made.style.setProperty("--height", percent(values[index] / fullBar));
    return made;
  });
  byId("frame-order").value = state.frameOrder;
  fill(
    byId("tracks"),
    cameras.map((camera) => element("span", { title: camera }, camera)),
    bars,
  );
  showCurrentFrame();
}

function bar({ id, camera, level, note, isRejected }, measured, isLabelled) {
  const title = [`Frame ${id}`, camera, measured, note, isRejected && "rejected"].filter(Boolean).join(", ");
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
