/** The CAD models that were placed in the scene. A wrong one can be removed, and put back. */

import { removePart, restorePart } from "../actions.js";
import { legends } from "../api.js";
import { button, element } from "../dom.js";
import { showEvidence } from "../navigation.js";

const VIEW_SIZE = 2; // in diameters of the part
const DEPTHS = ["fused", "raw", "completed"];

export function partsSection({ placed, removed }) {
  const heading = element("h2", { title: legends.glossary["Placed parts"] }, "Placed parts");
  const rows = [...placed.map(placedRow), ...removed.map(removedRow)];
  return element("section", {}, heading, rows.length ? element("ol", {}, rows) : "No model was placed.");
}

function placedRow({ name, centre, diameter, frame, residuals }, instance) {
  const show = () =>
    showEvidence({ frameId: frame, picture: "source", target: { point: centre, size: VIEW_SIZE * diameter } });
  const measuredDepths = DEPTHS.filter((depth) => residuals[depth]);
  const distances = measuredDepths.map((depth) => `${depth} ${residuals[depth].mae_mm.toFixed(1)}`);
  const description = [
    element("b.number", {}, instance),
    element("span", {}, name),
    element(
      "small",
      { title: legends.glossary["Placed parts"] },
      distances.length > 0 && `${distances.join(" · ")} mm off`,
    ),
  ];
  const remove = button("Remove", () => removePart(instance));
  remove.title = "Fuses the scene again without this model. It can be put back.";
  return element("li", {}, button(description, show, "button.plain.part"), remove);
}

function removedRow(part) {
  return element(
    "li.removed",
    {},
    element("span", {}, `${part.name}, removed`),
    button("Put back", () => restorePart(part)),
  );
}
