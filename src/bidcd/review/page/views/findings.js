/** Each finding as a card: what is wrong, where, whether it matters, and what to do. */

import { button, byId, element } from "../dom.js";
import { showEvidence } from "../navigation.js";
import { currentFrame } from "../state.js";

const MAX_CHIPS = 12; // the timeline marks all of a finding's frames
const PLACE_SIZE = 0.2; // metres that are shown around a finding's place
const NOTHING_FOUND =
  "The check cannot know of a part that is missing altogether, so compare colour with ground truth.";

export function findingCards({ explainedFindings }) {
  if (explainedFindings.length) return explainedFindings.map(card);
  return element("article.passed", {}, element("h3", {}, "Nothing found"), element("p", {}, NOTHING_FOUND));
}

export function markCurrentFrame() {
  for (const chip of byId("findings").querySelectorAll(".chip[value]")) {
    chip.ariaCurrent = Number(chip.value) === currentFrame()?.id;
  }
}

function card(finding) {
  const answer = (question, ...content) => [element("dt", {}, question), element("dd", {}, ...content)];
  const hasPlace = finding.frames.length > 0 || finding.level !== "note";
  const answers = [
    hasPlace && answer("Where", where(finding)),
    answer("Does it matter?", finding.effect),
    answer("What to do", withCommands(finding.remedy)),
  ];
  return element(
    `article.${finding.level}`,
    {},
    element("h3", {}, finding.title),
    element("p", {}, finding.what),
    element("dl", {}, answers),
  );
}

function where({ frames, picture, point }) {
  if (!frames.length) return ["In all frames ", button("Show", () => showEvidence({ picture }), "button.chip")];
  const chip = (frameId) => {
    const onclick = () => showEvidence({ frameId, picture, target: point && { point, size: PLACE_SIZE } });
    return element("button.chip", { value: frameId, onclick }, frameId);
  };
  const more = frames.length - MAX_CHIPS;
  return [
    frames.length > 1 ? "Frames " : "Frame ",
    frames.slice(0, MAX_CHIPS).map(chip),
    more > 0 && ` and ${more} more`,
  ];
}

/** Show the text between backticks as code. */
const withCommands = (text) => text.split("`").map((piece, index) => (index % 2 ? element("code", {}, piece) : piece));
