/** The column beside the pictures: the scene's status, what is wrong with it, and its figures. */

import { decide } from "../actions.js";
import { legends } from "../api.js";
import { button, byId, element, fill } from "../dom.js";
import { openScene } from "../navigation.js";
import { currentFrame, watch } from "../state.js";
import { findingCards, markCurrentFrame } from "./findings.js";
import { partsSection } from "./parts.js";
import { retrySection } from "./retry.js";

export function showInspector() {
  watch(({ scene }) => [scene], showScene);
  watch(() => [currentFrame()], showFrame);
  watch(({ sceneError }) => [sceneError], showError);
}

function showScene({ scene }) {
  fill(byId("verdict"), scene && statusSection(scene));
  fill(byId("retry"), scene && retrySection(scene));
  fill(byId("findings"), scene && findingCards(scene));
  fill(byId("parts"), scene?.parts && partsSection(scene.parts));
  fill(
    byId("figures"),
    Object.entries(scene?.figures ?? {}).map(([heading, figures]) => figureSection(heading, figures)),
  );
}

function showFrame() {
  const frame = currentFrame();
  fill(byId("frame-figures"), frame && figureSection(`Frame ${frame.id}`, frame.figures));
  markCurrentFrame();
}

function showError({ sceneError }) {
  const heading = element("h2", {}, "This scene cannot be shown");
  fill(
    byId("scene-error"),
    sceneError && [heading, element("p", {}, sceneError), button("All scenes", () => openScene(null))],
  );
}

function statusSection({ key, trainingUse, decision }) {
  const clearButton = decision && button("Clear the decision", () => decide(null), "button.link");
  return [
    element("p", {}, trainingUse, " ", clearButton),
    element("a", { href: `scenes/${key}/report`, target: "_blank" }, "Report"),
  ];
}

/** Each figure opens to say what it means. */
function figureSection(heading, figures) {
  const row = ({ label, value, term }) => {
    const summary = element(
      "summary",
      { title: legends.glossary[term] },
      element("span", {}, label),
      element("b", {}, value),
    );
    return element("details", {}, summary, legends.glossary[term]);
  };
  return element("section", {}, element("h2", {}, heading), figures.map(row));
}
