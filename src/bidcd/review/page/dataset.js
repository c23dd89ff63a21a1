/** Keeps the list of scenes and the open scene in step with the disk, whoever changes them. */

import { get } from "./api.js";
import { openScene, showComparison } from "./navigation.js";
import { notify } from "./notices.js";
import { state, update, watch } from "./state.js";

const POLL_MS = 1000;

let changeCount = 0; // an answer that was asked for before the page's own latest change is out of date

const stampsOf = (scenes) => scenes?.map(({ key, stamp }) => key + stamp).join();

export function followDataset() {
  poll();
  watch(({ sceneName, scenes, isOnline, addressVisits }) => [sceneName, scenes, isOnline, addressVisits], loadScene);
}

/** Take in the details with which the server answered a change. */
export function absorb(details) {
  changeCount += 1;
  const scenes = state.scenes.map((scene) => (scene.key === details.key ? details : scene));
  update({ scenes, ...(details.name === state.sceneName && withScene(details)) });
}

async function poll() {
  if (!document.hidden || !state.scenes) await loadListing();
  setTimeout(poll, POLL_MS);
}

async function loadListing() {
  const askedAt = changeCount;
  const listing = await get("scenes").catch(() => null);
  update({ isOnline: listing !== null });
  if (listing === null || askedAt !== changeCount || stampsOf(listing.scenes) === stampsOf(state.scenes)) return;

  const { name, scenes } = listing;
  const isFirst = state.scenes === null;
  announceEndedJobs(scenes);
  update({ datasetName: name, scenes });
  if (isFirst && scenes.length === 1 && state.sceneName === null) openScene(scenes[0].name);
}

function announceEndedJobs(scenes) {
  const wereBusy = new Set(state.scenes?.filter(({ job }) => job?.stage).map(({ key }) => key));
  for (const { key, name, job } of scenes) {
    const isSaidInInspector = job && name === state.sceneName;
    if (!wereBusy.has(key) || job?.stage || isSaidInInspector) continue;
    const text = job ? (job.error ?? `${job.title} is done.`) : "The server stopped while it fused this scene.";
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

  const askedAt = changeCount;
  const isWanted = () => state.sceneName === sceneName && state.scenes === scenes && askedAt === changeCount;
  try {
    const details = await get(`scenes/${outline.key}`);
    if (!isWanted()) return;
    const hasRetryEnded = state.scene?.job?.stage && details.comparison;
    update(withScene(details));
    if (hasRetryEnded) showComparison();
  } catch (error) {
    if (isWanted()) fail(error.message);
  }
}

/** Another result under the same name has to be seen before it is judged. */
function withScene(scene) {
  const isSameResult = scene.key === state.scene?.key && scene.revision === state.scene.revision;
  return { scene, sceneError: null, ...(!isSameResult && { shown: null, isSeen: false }) };
}

function fail(sceneError) {
  update({ scene: null, shown: null, isSeen: false, sceneError });
}
