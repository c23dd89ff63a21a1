/** The bar at the top: where the reviewer is, how far they have come, and the decisions. */

import { decide } from "../actions.js";
import { byId, element, fill, singleClick } from "../dom.js";
import { openScene } from "../navigation.js";
import { undo } from "../saving.js";
import { watch } from "../state.js";
import { decisionBadge, verdictBadge } from "./badges.js";

export function showBar() {
  byId("to-overview").onclick = () => openScene(null);
  byId("accept").onclick = singleClick(() => decide("accepted"));
  byId("reject").onclick = singleClick(() => decide("rejected"));
  byId("undo").onclick = singleClick(undo);

  watch(({ sceneName, datasetName, scenes }) => [sceneName, datasetName, scenes], showPlace);
  watch(({ scenes }) => [scenes], showProgress);
  watch(({ isOnline, isSaving }) => [isOnline, isSaving], showConnection);
  watch(({ isSeen, undoSteps }) => [isSeen, undoSteps], showButtons);
}

function showPlace({ sceneName, datasetName, scenes }) {
  const outline = scenes?.find(({ name }) => name === sceneName);
  document.body.dataset.showing = sceneName === null ? "overview" : "scene";
  document.title = `${sceneName ?? datasetName} · bidcd review`;
  fill(byId("dataset-name"), datasetName);
  fill(byId("scene-name"), sceneName);
  fill(byId("status"), outline && [verdictBadge(outline), decisionBadge(outline)]);
}

function showProgress({ scenes }) {
  if (!scenes) return;
  const decided = scenes.filter(({ decision }) => decision).length;
  const meter = element("progress", { max: scenes.length, value: decided });
  fill(byId("progress"), `${decided} of ${scenes.length} decided`, meter);
}

function showConnection({ isOnline, isSaving }) {
  const saving = isSaving && element("span.saving", {}, "Saving…");
  fill(byId("connection"), isOnline ? saving : "Server not reachable");
}

function showButtons({ isSeen, undoSteps }) {
  // In some browsers, a button that has both `disabled` and the focus swallows all keys.
  byId("accept").ariaDisabled = !isSeen;
  byId("reject").ariaDisabled = !isSeen;
  byId("undo").ariaDisabled = !undoSteps.length;
  byId("undo").title = undoSteps.length ? `Undo: ${undoSteps.at(-1).description}` : "Nothing to undo";
}
