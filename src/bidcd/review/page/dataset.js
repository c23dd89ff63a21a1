/** Keeps the list of scenes and the open scene in step with the disk, whoever changes them. */

import { get } from "./api.js";
import { openScene, showComparison } from "./navigation.js";
import { notify } from "./notices.js";
import { state, update, watch } from "./state.js";

const POLL_MS = 1000;

// Counts this page's saved changes. An answer that was requested before the latest of them is out of date.
let changeCount = 0;

const stampsOf = (scenes) => scenes?.map(({ key, stamp }) => key + stamp).join();

export function followDataset() {
  poll();
  watch(({ sceneName, scenes, isOnline, addressVisits }) => [sceneName, scenes, isOnline, addressVisits], loadScene);
}

/** Take in the details with which the server answered a change. */
export function takeChangedScene(details) {
  changeCount += 1;
  const scenes = state.scenes.map((scene) => (scene.key === details.key ? details : scene));
  const isOpen = details.name === state.sceneName;
  update(isOpen ? { scenes, ...stateWithScene(details) } : { scenes });
}

async function poll() {
  if (!document.hidden || !state.scenes) await loadListing();
  setTimeout(poll, POLL_MS);
}

async function loadListing() {
  const changeCountAtRequest = changeCount;
  const listing = await get("scenes").catch(() => null);
  update({ isOnline: listing !== null });
  if (listing === null || changeCountAtRequest !== changeCount) return;
  if (stampsOf(listing.scenes) === stampsOf(state.scenes)) return;

  const { name, scenes } = listing;
  const isFirst = state.scenes === null;
  announceEndedJobs(scenes);
  update({ datasetName: name, scenes });
  if (isFirst && scenes.length === 1 && state.sceneName === null) openScene(scenes[0].name);
}

function announceEndedJobs(scenes) {
  const runningJobKeys = new Set(state.scenes?.filter(({ job }) => job?.stage).map(({ key }) => key));
  for (const { key, name, job } of scenes) {
    const hasJustEnded = runningJobKeys.has(key) && !job?.stage;
    const isShownInInspector = job && name === state.sceneName;
    if (!hasJustEnded || isShownInInspector) continue;
    let text = "The server stopped while it fused this scene.";
    if (job) text = job.error ?? `${job.title} is done.`;
    const choices = { Show: () => openScene(name), Dismiss: () => {} };
    notify(`${key} job`, { title: `${name}:`, text, isFault: !job || Boolean(job.error), choices });
  }
}

async function loadScene({ sceneName, scenes, scene }) {
  if (sceneName === null || scenes === null) return;
  const outline = scenes.find(({ name }) => name === sceneName);
  if (!outline) return fail("It is not in this dataset. It may have been moved or renamed.");
  if (outline.error) return fail(`${outline.error} Repair that file, or move the scene away and run bidcd gt again.`);
  if (outline.key === scene?.key && outline.stamp === scene.stamp) return;

  const changeCountAtRequest = changeCount;
  const isWanted = () =>
    state.sceneName === sceneName && state.scenes === scenes && changeCountAtRequest === changeCount;
  try {
    const details = await get(`scenes/${outline.key}`);
    if (!isWanted()) return;
    const hasRetryEnded = state.scene?.job?.stage && details.comparison;
    update(stateWithScene(details));
    if (hasRetryEnded) showComparison();
  } catch (error) {
    if (isWanted()) fail(error.message);
  }
}

/** Give the state that shows a scene's details. A new result under the same name must be seen before it is judged. */
function stateWithScene(scene) {
  const isSameResult = scene.key === state.scene?.key && scene.revision === state.scene.revision;
  if (isSameResult) return { scene, sceneError: null };
  return { scene, sceneError: null, shown: null, isSeen: false };
}

function fail(sceneError) {
  update({ scene: null, shown: null, isSeen: false, sceneError });
}
