/** All that the page knows. Values are replaced and never changed in place, so a view can tell what is new. */

export const WHOLE_IMAGE = { x: 0.5, y: 0.5, zoom: 1 };
export const USUAL_PICTURES = ["colour", "truth", "raw-error", "mesh"];

export const state = {
  // From the server
  datasetName: "",
  scenes: null, // each scene's outline
  scene: null, // the details of the open scene, once they have come
  sceneError: null,
  shown: null, // the frame that is in the panels, with its images
  isOnline: true,

  // Kept in the address
  sceneName: null, // null in the overview
  frameId: null, // null for the worst frame
  frameOrder: "worst",
  pictures: USUAL_PICTURES,
  largePanel: null,
  view: WHOLE_IMAGE, // the middle of all pictures, in shares of the image, and their zoom
  sort: "worst",
  filter: "all",
  search: "",

  // Only in this page
  addressVisits: 0, // counts changes of the address. Each loads the scene afresh, even if it is already open
  cursor: null, // in pixels of the image
  target: null, // a place that the reviewer asked to see: a point in the base frame and a size, in metres
  isSeen: false, // whether the open scene has been in view for long enough to be judged
  isSaving: false,
  undoSteps: [],
};

const watchers = [];

export function update(changes) {
  Object.assign(state, changes);
  watchers.forEach(runIfStale);
}

/** Call `show` now, and whenever one of the values that `select` lists has changed. */
export function watch(select, show) {
  const watcher = { select, show, lastValues: null };
  watchers.push(watcher);
  runIfStale(watcher);
}

function runIfStale(watcher) {
  const values = watcher.select(state);
  if (watcher.lastValues?.every((value, index) => value === values[index])) return;
  watcher.lastValues = values;
  watcher.show(state);
}

export function currentFrame() {
  const frames = state.scene?.frames;
  return frames?.find(({ id }) => id === state.frameId) ?? frames?.[0] ?? null;
}
