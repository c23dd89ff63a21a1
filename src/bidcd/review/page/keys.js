/** The keyboard. */

import { decide, markFrame, retry } from "./actions.js";
import { byId } from "./dom.js";
import { openFirstUndecided, openScene, stepFrame, stepScene, toggleLarge } from "./navigation.js";
import { undo } from "./saving.js";
import { WHOLE_IMAGE, state, update } from "./state.js";

const EVERYWHERE = { u: undo, "?": () => byId("help").showModal() };

const IN_OVERVIEW = { enter: openFirstUndecided, "/": () => byId("search").focus() };

const IN_SCENE = {
  arrowup: () => stepScene(-1),
  arrowdown: () => stepScene(1),
  arrowleft: () => stepFrame(-1),
  arrowright: () => stepFrame(1),
  a: () => decide("accepted"),
  x: () => decide("rejected"),
  c: () => decide(null),
  f: markFrame,
  s: retry,
  0: resetViews,
  1: () => toggleLarge(0),
  2: () => toggleLarge(1),
  3: () => toggleLarge(2),
  4: () => toggleLarge(3),
  escape: () => (state.largePanel === null ? openScene(null) : update({ largePanel: null })),
};

function resetViews() {
  update({ view: WHOLE_IMAGE, target: null });
  dispatchEvent(new Event("reset-views"));
}

function onKey(event) {
  const key = event.key.toLowerCase();
  const isTyping = (event.target.matches("input") && key !== "enter") || byId("help").open;
  const isActivatingControl = key === "enter" && event.target.matches("a, button, select");
  const isArrow = key.startsWith("arrow");
  const isChoosingInList = isArrow && event.target.matches("select");
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (isTyping || isActivatingControl || isChoosingInList || hasModifier) return;

  const actions = { ...EVERYWHERE, ...(state.sceneName === null ? IN_OVERVIEW : IN_SCENE) };
  if (!Object.hasOwn(actions, key)) return;
  event.preventDefault();
  if (!event.repeat || isArrow) actions[key](); // only the arrows repeat while they are held
}

export function listenToKeys() {
  addEventListener("keydown", onKey);
  // A list that kept the focus would take the arrow keys for itself.
  addEventListener("change", ({ target }) => target.matches("select") && target.blur());
}
