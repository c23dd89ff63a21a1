/** Which scenes are listed, and in what order. A decision never changes the order. */

import { state } from "./state.js";

const VERDICTS = ["damaged", "failed", "suspect", "passed"];
const names = new Intl.Collator(undefined, { numeric: true });

const rising = (measure) => (one, other) => measure(one) - measure(other);
const byVerdict = rising(({ verdict }) => VERDICTS.indexOf(verdict));
const byAgreement = rising(({ agreement }) => agreement ?? 0);

export const SORTS = {
  worst: { label: "Worst first", compare: (one, other) => byVerdict(one, other) || byAgreement(one, other) },
  name: { label: "By name", compare: (one, other) => names.compare(one.name, other.name) },
  parts: { label: "Least accurate parts", compare: rising(({ estimate }) => estimate ?? 1) },
  confirmed: { label: "Least confirmed depth", compare: byAgreement },
  holes: { label: "Most inner holes", compare: rising(({ holes }) => -(holes ?? 0)) },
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

/** The open scene stays listed, even once a decision has taken it out of the filter. */
export function listedScenes() {
  const isListed = (scene) => scene.name === state.sceneName || (FILTERS[state.filter](scene) && matchesSearch(scene));
  return (state.scenes ?? []).filter(isListed).sort(SORTS[state.sort].compare);
}

export function orderedFrames() {
  const worstFirst = state.scene?.frames ?? [];
  return state.frameOrder === "worst" ? worstFirst : worstFirst.toSorted(rising(({ id }) => id));
}
