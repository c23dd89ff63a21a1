/** Fusing with the other preset, and choosing between the two results. */

import { discardOtherResult, retry, switchResult } from "../actions.js";
import { legends } from "../api.js";
import { button, capitalised, element } from "../dom.js";
import { showComparison } from "../navigation.js";
import { verdictBadge } from "./badges.js";

export function retrySection(scene) {
  const { job } = scene;
  if (job?.stage) {
    const text = `${job.stage}. You can go on with other scenes.`;
    return element("article.note.busy", {}, element("h3", {}, job.title), element("p", {}, text));
  }
  const failure = job?.error && element("article.failed", {}, job.error);
  return [failure, scene.comparison ? comparisonCard(scene) : retryOffer(scene)];
}

function retryOffer({ preset, otherPreset }) {
  const start = button([`Try ${otherPreset} `, element("kbd", {}, "S")], retry);
  start.title = "Fuses it again, to compare. Nothing is replaced.";
  return element("div.offer", {}, element("p", { title: legends.glossary.Preset }, `Preset: ${preset}`), start);
}

function comparisonCard({ comparison: results, otherPreset }) {
  const row = (label, cellOf) =>
    element(
      "tr",
      {},
      element("th", {}, label),
      results.map((result) => element("td", {}, cellOf(result))),
    );
  const figureRow = ({ label }) => row(label, ({ figures }) => figures.find((figure) => figure.label === label)?.value);
  const heading = (result) => [
    element("b", {}, capitalised(result.preset)),
    result === results[0] && element("div", {}, "in use"),
  ];
  return element(
    "article.note.comparison",
    {},
    element("h3", { title: legends.glossary.Preset }, "Two results"),
    element(
      "table",
      {},
      row("", heading),
      row("Verdict", verdictBadge),
      row("Findings", ({ findings }) => findings.join(", ") || "None"),
      results[0].figures.map(figureRow),
    ),
    element(
      "footer",
      {},
      button("Compare", showComparison),
      button(`Use ${otherPreset}`, switchResult, "button.primary"),
      button(`Delete ${otherPreset}`, () => confirm(`Delete the ${otherPreset} result?`) && discardOtherResult()),
    ),
  );
}
