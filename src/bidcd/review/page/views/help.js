/** The keys, and what the words mean. */

import { legends } from "../api.js";
import { byId, element, fill } from "../dom.js";

const KEYS = [
  ["↑ ↓", "Another scene"],
  ["← →", "Another frame. Once you have zoomed in, the pictures stay on that part"],
  ["A X C", "Accept the scene, reject it, or clear the decision"],
  ["F", "Reject the frame, or keep it"],
  ["U", "Undo your last change"],
  ["S", "Fuse with the other preset, to compare"],
  ["1 2 3 4", "Enlarge a panel"],
  ["0", "Reset the zoom and the 3D view"],
  ["Esc", "Back to four panels, or to all scenes"],
  ["Wheel", "Zoom to the pointer"],
  ["Drag", "Pan the pictures, or turn the mesh. The right button or Shift pans the mesh"],
];

const entry = (term, meaning) => [element("dt", {}, term), element("dd", {}, meaning)];

export function showHelp() {
  const keysOf = (names) => names.split(" ").map((name) => element("kbd", {}, name));
  const pictures = Object.values(legends.pictures).map(({ title, meaning }) => [title, meaning]);
  fill(
    byId("help-keys"),
    KEYS.map(([names, meaning]) => entry(keysOf(names), meaning)),
  );
  fill(
    byId("help-words"),
    [...Object.entries(legends.glossary), ...pictures].map((pair) => entry(...pair)),
  );
  byId("open-help").onclick = () => byId("help").showModal();
}
