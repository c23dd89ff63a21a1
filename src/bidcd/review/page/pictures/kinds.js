/** Which picture each panel shows, and what it is called. */

import { legends } from "../api.js";
import { capitalised } from "../dom.js";
import { USUAL_PICTURES, state } from "../state.js";

export const MESH_PANEL = 3;

const MESH_TITLES = { mesh: "Mesh", "mesh-shape": "Mesh, shape only", "mesh-other": "Mesh" };

export const isMesh = (name) => Object.hasOwn(MESH_TITLES, name);

export function choicesFor(panel) {
  if (!state.scene) return [USUAL_PICTURES[panel]];
  if (panel !== MESH_PANEL) return state.scene.pictures;
  const meshes = ["mesh", "mesh-shape"];
  if (state.scene.comparison) meshes.push("mesh-other");
  return [...meshes, ...state.scene.pictures];
}

/** The picture that was chosen for a panel, or the usual one if this scene lacks it. */
export function pictureIn(panel) {
  const chosen = state.pictures[panel];
  return choicesFor(panel).includes(chosen) ? chosen : USUAL_PICTURES[panel];
}

/** While two results are compared, titles say which is which. */
export function titleOf(name) {
  const title = MESH_TITLES[name] ?? legends.pictures[name].title;
  if (!state.scene?.comparison) return title;
  const { preset, otherPreset } = state.scene;
  const compared = {
    truth: `Ground truth, ${preset}`,
    other: `Ground truth, ${otherPreset}`,
    "other-change": `${capitalised(otherPreset)} − ${preset}`,
    mesh: `Mesh, ${preset}`,
    "mesh-other": `Mesh, ${otherPreset}`,
  };
  return compared[name] ?? title;
}

/** List the layers that the panels need. Ground truth is always among them, since it gives pictures their scale. */
export function neededLayers() {
  const names = USUAL_PICTURES.map((_, panel) => pictureIn(panel)).filter((name) => !isMesh(name));
  return [...new Set(["truth", ...names.flatMap((name) => legends.pictures[name].layers)])];
}
