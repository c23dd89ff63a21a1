/** Which scenes are listed, and in what order. A decision never changes the order. */

import { state } from "./state.js";

const VERDICTS = ["damaged", "failed", "suspect", "passed"];
const nameCollator = new Intl.Collator(undefined, { numeric: true });

const ascending = (measure) => (first, second) => measure(first) - measure(second);
const byVerdict = ascending(({ verdict }) => VERDICTS.indexOf(verdict));
const byAgreement = ascending(({ agreement }) => agreement ?? 0);

export const SORTS = {
  worst: { label: "Worst first", compare: (first, second) => byVerdict(first, second) || byAgreement(first, second) },
  name: { label: "By name", compare: (first, second) => nameCollator.compare(first.name, second.name) },
  parts: { label: "Least accurate parts", compare: ascending(({ estimate }) => estimate ?? 1) },
  confirmed: { label: "Least confirmed depth", compare: byAgreement },
  holes: { label: "Most inner holes", compare: ascending(({ holes }) => -(holes ?? 0)) },
};

const withVerdict = (wanted) => (scene) => scene.verdict === wanted;
const withDecision = (wanted) => (scene) => scene.decision === wanted;

export const FILTERS = {
  all: () => true,
  undecided: withDecision(null),
  accepted: withDecision("accepted"),
  rejected: withDecision("rejected"),
  ...Object.fromEntries(VERDICTS.map((verdict) => [verdict, withVerdict(verdict)])),
};

export function matchesSearch({ name, findings = [] }) {
  const wanted = state.search.trim().toLowerCase();
  return [name, ...findings].some((text) => text.toLowerCase().includes(wanted));
}

/** List the scenes that pass the filter. The open scene stays listed, even if a decision has filtered it out. */
export function listedScenes() {
  const isListed = (scene) => scene.name === state.sceneName || (FILTERS[state.filter](scene) && matchesSearch(scene));
  return (state.scenes ?? []).filter(isListed).sort(SORTS[state.sort].compare);
}

export function orderedFrames() {
  const worstFirst = state.scene?.frames ?? [];
  return state.frameOrder === "worst" ? worstFirst : worstFirst.toSorted(ascending(({ id }) => id));
}
