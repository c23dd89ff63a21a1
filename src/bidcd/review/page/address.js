/** Keeps the reviewer's place in the address, so that a reload or a shared link leads back to it. */

import { FILTERS, SORTS } from "./ordering.js";
import { NO_SCENE_LOADED, openScene } from "./navigation.js";
import { USUAL_PICTURES, WHOLE_IMAGE, state, update, watch } from "./state.js";

const DEBOUNCE_MS = 100; // browsers refuse to change the address many times a second

// Each reader gives null for text that it cannot use.
const readWholeNumber = (text) => (/^\d+$/.test(text) ? Number(text) : null);
const readPanelIndex = (text) => (/^[0-3]$/.test(text) ? Number(text) : null);
const oneOf = (names) => (text) => (names.includes(text) ? text : null);

function readView(text) {
  const [x, y, zoom] = text.split(",").map(Number);
  return [x, y, zoom].every(Number.isFinite) && zoom >= 1 ? { x, y, zoom } : null;
}

const writeView = ({ x, y, zoom }) => [x, y, zoom].map((value) => Number(value.toFixed(4))).join();

/** The address's fields, by their keys in the state. One that is missing or unreadable gets its `usual` value. */
const FIELDS = {
  sceneName: { name: "scene", usual: null, read: String },
  frameId: { name: "frame", usual: null, read: readWholeNumber },
  frameOrder: { name: "order", usual: "worst", read: oneOf(["recorded"]) },
  pictures: { name: "pictures", usual: USUAL_PICTURES, read: (text) => text.split(",") },
  largePanel: { name: "large", usual: null, read: readPanelIndex },
  view: { name: "view", usual: WHOLE_IMAGE, read: readView, write: writeView },
  sort: { name: "sort", usual: "worst", read: oneOf(Object.keys(SORTS)) },
  filter: { name: "show", usual: "all", read: oneOf(Object.keys(FILTERS)) },
  search: { name: "search", usual: "", read: String },
};

function addressOf(place) {
  const parameters = new URLSearchParams();
  for (const [key, { name, usual, write = String }] of Object.entries(FIELDS)) {
    if (place[key] === null) continue;
    const text = write(place[key]);
    const isUsual = usual !== null && text === write(usual);
    if (!isUsual) parameters.set(name, text);
  }
  return `#${parameters.toString().replaceAll("%2C", ",")}`;
}

/** Give the properties of a link to a scene. A plain click bypasses the address, and so keeps the chosen pictures. */
export function linkTo(sceneName) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    openScene(sceneName);
  };
  return { href: `#${new URLSearchParams({ [FIELDS.sceneName.name]: sceneName })}`, onclick };
}

function readAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const place = {};
  for (const [key, { name, usual, read }] of Object.entries(FIELDS)) {
    const value = parameters.has(name) ? read(parameters.get(name)) : null;
    place[key] = value ?? usual;
  }
  return place;
}

function goToAddress() {
  update({ ...NO_SCENE_LOADED, ...readAddress(), addressVisits: state.addressVisits + 1 });
}

function writeAddress() {
  const isAnotherScene = readAddress().sceneName !== state.sceneName;
  if (isAnotherScene) history.pushState(null, "", addressOf(state));
  else history.replaceState(null, "", addressOf(state));
}

export function followAddress() {
  goToAddress();
  addEventListener("hashchange", goToAddress);

  let timer;
  watch(
    () => Object.keys(FIELDS).map((key) => state[key]),
    () => {
      clearTimeout(timer);
      timer = setTimeout(writeAddress, DEBOUNCE_MS);
    },
  );
}
