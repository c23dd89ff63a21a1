/** The scene's mesh and its cameras, in 3D. */

import { get } from "../api.js";
import { button, element, fill, positionAt, svgElement } from "../dom.js";
import { listenToGestures, oncePerRefresh } from "../gestures.js";
import { surfacePoint } from "../pictures/camera.js";
import { currentFrame, state, watch } from "../state.js";
import { cameraMarks, partMarks } from "./marks.js";
import { Orbit } from "./orbit.js";
import { MeshRenderer } from "./renderer.js";
import { THREE } from "./three.js";

const LOAD_DELAY_MS = 150; // a scene that is only passed on the way to another needs no mesh
const LEFT_BUTTON = 0;
const HINT = "Drag to turn, right-drag to pan, double-click to reset";

export class MeshView {
  #canvas = element("canvas");
  #marks = svgElement("svg");
  #crosshair = element("div.crosshair", { hidden: true });
  #errorBox = element("div.cause");
  #renderer = new MeshRenderer(this.#canvas);
  #orbit = new Orbit(this.#renderer.camera);
  #drawSoon = oncePerRefresh(() => this.#draw());
  #meshName;
  #loadCount = 0; // a load that a later one has overtaken is dropped
  #zoomPlace = null; // the pivot is picked anew only once the pointer has left this place

  element = element(
    "div.stage.mesh",
    {},
    this.#canvas,
    this.#marks,
    this.#crosshair,
    element("div.legend", {}, HINT),
    this.#errorBox,
  );

  /** `meshName` gives the kind of mesh to show, or null while the panel shows something else. */
  constructor(meshName) {
    this.#meshName = meshName;
    watch(
      ({ scene }) => [scene?.key],
      () => this.#reset(),
    );
    watch(
      ({ scene }) => [this.#path, scene?.imagesStamp],
      () => this.#load(),
    );
    watch(
      ({ isOnline }) => [isOnline],
      ({ isOnline }) => isOnline && this.#errorBox.hasChildNodes() && this.#load(),
    );
    watch(
      () => [meshName()],
      () => this.#show(),
    );
    watch(
      ({ scene }) => [scene, currentFrame()],
      () => this.#drawMarks(),
    );
    watch(
      ({ cursor, shown }) => [cursor, shown],
      () => this.#showCursor(),
    );
    watch(
      ({ target }) => [target],
      ({ target }) => target && this.#move(() => this.#orbit.closeIn(target)),
    );
    new ResizeObserver(() => this.#draw()).observe(this.element);
    addEventListener("reset-views", () => this.#reset());

    listenToGestures(this.element, {
      zoom: (place, factor) => this.#zoom(place, factor),
      grab: (place, event) => this.#grab(place, event),
      reset: () => this.#reset(),
    });
  }

  get #size() {
    return { width: this.element.clientWidth, height: this.element.clientHeight };
  }

  get #path() {
    const name = this.#meshName();
    if (!state.scene || !name) return null;
    const query = name === "mesh-other" ? "?other" : "";
    return `scenes/${state.scene.key}/mesh${query}`;
  }

  #show() {
    this.element.hidden = !this.#meshName();
    this.#drawSoon();
  }

  async #load() {
    this.#loadCount += 1;
    const loadNumber = this.#loadCount;
    const isOvertaken = () => loadNumber !== this.#loadCount;
    this.#showMesh(null);
    await new Promise((resolve) => setTimeout(resolve, LOAD_DELAY_MS));
    if (isOvertaken() || !this.#path) return;
    try {
      const content = await get(this.#path, "arrayBuffer");
      if (!isOvertaken()) this.#showMesh(content);
    } catch (error) {
      if (isOvertaken()) return;
      fill(
        this.#errorBox,
        element("p", {}, error.message),
        button("Try again", () => this.#load()),
      );
    }
  }

  #showMesh(content) {
    fill(this.#errorBox);
    this.#renderer.load(content);
    this.#draw();
    this.element.classList.toggle("loaded", content !== null);
  }

  #reset() {
    if (state.scene) this.#move(() => this.#orbit.reset(state.scene));
  }

  #move(change) {
    this.#zoomPlace = null;
    change();
    this.#drawSoon();
  }

  #inShares({ x, y }) {
    return { x: x / this.#size.width, y: y / this.#size.height };
  }

  #anchor(place) {
    this.#orbit.anchor(this.#inShares(place), this.#renderer.pick(place, this.#size));
  }

  #zoom(place, factor) {
    const isSamePlace = place.x === this.#zoomPlace?.x && place.y === this.#zoomPlace?.y;
    if (!isSamePlace) this.#anchor(place);
    this.#move(() => this.#orbit.zoom(factor));
    this.#zoomPlace = place;
  }

  #grab(start, { button: pressed, shiftKey }) {
    this.#anchor(start);
    const isPan = pressed !== LEFT_BUTTON || shiftKey;
    if (isPan) return (place) => this.#move(() => this.#orbit.pan(this.#inShares(place)));
    let last = this.#inShares(start);
    return (place) => {
      const now = this.#inShares(place);
      this.#move(() => this.#orbit.turn(now.x - last.x, now.y - last.y));
      last = now;
    };
  }

  #draw() {
    const { width, height } = this.#size;
    if (!width) return;
    this.#renderer.camera.aspect = width / height;
    this.#renderer.camera.updateProjectionMatrix();
    this.#renderer.draw(this.#size, this.#meshName() === "mesh");
    this.#drawMarks();
    this.#showCursor();
  }

  /** A function from a point in the base frame to its [x, y] in the view, or to null if it is behind the viewer. */
  get #toScreen() {
    const { width, height } = this.#size;
    return (point) => {
      const { x, y, z } = new THREE.Vector3(...point).project(this.#renderer.camera);
      return Math.abs(z) < 1 ? [((1 + x) / 2) * width, ((1 - y) / 2) * height] : null;
    };
  }

  #drawMarks() {
    const toScreen = this.#toScreen;
    fill(this.#marks, state.scene && [cameraMarks(state.scene, toScreen), partMarks(state.scene, toScreen)]);
  }

  #showCursor() {
    const point = state.cursor && state.shown && surfacePoint(state.shown, state.cursor);
    const place = point && this.#toScreen(point);
    this.#crosshair.hidden = !place;
    if (place) positionAt(this.#crosshair, { x: place[0], y: place[1] });
  }
}
