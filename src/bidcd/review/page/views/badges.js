/** The badges of a scene's status: the quality check's verdict, and the reviewer's decision. */

import { legends } from "../api.js";
import { capitalised, element } from "../dom.js";

export function verdictBadge({ verdict }) {
  const word = capitalised(verdict);
  return element(`span.verdict.${verdict}`, { title: legends.glossary[word] ?? "" }, word);
}

export function decisionBadge({ decision, job }) {
  if (job?.stage) return element("span.decision.busy", {}, "Fusing");
  return decision && element(`span.decision.${decision}`, {}, capitalised(decision));
}
