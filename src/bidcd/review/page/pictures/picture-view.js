/** One picture of the shown frame. All of them share their zoom and their cursor. */

import { legends } from "../api.js";
import { button, element, fill, positionAt } from "../dom.js";
import { listenToGestures, oncePerRefresh } from "../gestures.js";
import { WHOLE_IMAGE, currentFrame, state, update, watch } from "../state.js";
import { project } from "./camera.js";
import { loadFrame } from "./frame.js";
import { legendOf, readoutOf } from "./legend.js";
import { paint } from "./painting.js";
import { Viewport } from "./viewport.js";

export class PictureView {
  #canvas = element("canvas");
  #labels = element("div.labels");
  #crosshair = element("div.crosshair", { hidden: true });
  #legend = element("div.legend");
  #errorBox = element("div.cause");
  #buffer = new OffscreenCanvas(1, 1);
  #kind = null;
  #readout;

  element = element("div.stage.picture", {}, this.#canvas, this.#labels, this.#crosshair, this.#legend, this.#errorBox);

  /** `pictureName` gives the picture to show, or null while the panel shows something else. */
  constructor(pictureName, readout) {
    this.#readout = readout;
    const drawSoon = oncePerRefresh(() => this.#draw());
    const isStale = () => Boolean(state.shown) && state.shown.frame.id !== currentFrame()?.id;

    watch(
      ({ shown }) => [pictureName(), shown],
      () => {
        this.#kind = legends.pictures[pictureName()] ?? null;
        this.element.hidden = !this.#kind;
        this.#draw();
      },
    );
    watch(({ view }) => [view], drawSoon);
    watch(
      ({ cursor }) => [cursor],
      () => this.#showCursor(),
    );
    watch(
      () => [isStale()],
      () => this.element.classList.toggle("stale", isStale()),
    );
    new ResizeObserver(() => this.#draw()).observe(this.element);

    listenToGestures(this.#canvas, {
      zoom: (place, factor) => state.shown && update({ view: this.#viewport.zoomed(place, factor) }),
      grab: (start) => {
        const grabbed = state.shown && this.#viewport.toImage(start);
        return (place) => grabbed && state.shown && update({ view: this.#viewport.dragged(grabbed, place) });
      },
      reset: () => update({ view: WHOLE_IMAGE }),
      hover: (place) => update({ cursor: place && state.shown && this.#pixelAt(place) }),
    });
  }

  get #size() {
    return { width: this.#canvas.clientWidth, height: this.#canvas.clientHeight };
  }

  get #viewport() {
    return new Viewport(state.view, state.shown, this.#size);
  }

  get #isReady() {
    return Boolean(this.#kind?.layers.every((name) => state.shown?.layers[name]) && this.#size.width);
  }

  #pixelAt(place) {
    const { x, y } = this.#viewport.toImage(place);
    const isInImage = x >= 0 && x < state.shown.width && y >= 0 && y < state.shown.height;
    return isInImage ? { x, y } : null;
  }

  #draw() {
    // Setting the size also wipes the canvas.
    this.#canvas.width = this.#size.width * devicePixelRatio;
    this.#canvas.height = this.#size.height * devicePixelRatio;
    const error = this.#kind?.layers.map((name) => state.shown?.errors[name]).find(Boolean);
    fill(this.#errorBox, error && [element("p", {}, error), button("Try again", loadFrame)]);
    this.element.dataset.frame = this.#isReady ? state.shown.frame.id : "";

    const scale = this.#isReady ? this.#drawImage() : null;
    fill(this.#legend, this.#isReady && legendOf(this.#kind, scale));
    fill(this.#labels, this.#isReady && this.#kind.style === "source" && this.#partLabels());
    this.#showCursor();
  }

  /** Draw the picture, and give the scale of its colours. */
  #drawImage() {
    const viewport = this.#viewport;
    const context = this.#canvas.getContext("2d");
    const magnification = viewport.scale * devicePixelRatio;
    context.imageSmoothingEnabled = magnification < 2; // single pixels stay sharp
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(viewport.left, viewport.top);
    context.scale(viewport.scale, viewport.scale);
    if (this.#kind.style === "colour") {
      context.drawImage(state.shown.layers.colour, 0, 0);
      return null;
    }

    const { region } = viewport;
    const step = Math.max(Math.round(1 / magnification), 1);
    const { pixels, scale } = paint(this.#kind, state.shown, { region, step, workspace: state.scene.workspace });
    Object.assign(this.#buffer, { width: pixels.width, height: pixels.height });
    this.#buffer.getContext("2d").putImageData(pixels, 0, 0);
    context.drawImage(this.#buffer, region.left, region.top, pixels.width * step, pixels.height * step);
    return scale;
  }

  /** Each placed part's number, at its centre. */
  #partLabels() {
    return (state.scene?.parts?.placed ?? []).map(({ centre }, instance) => {
      const inImage = project(state.shown.frame, centre);
      return inImage.depth > 0 && positionAt(element("b.number", {}, instance), this.#viewport.toPanel(inImage));
    });
  }

  #showCursor() {
    const isShown = Boolean(state.cursor) && this.#isReady;
    this.#crosshair.hidden = !isShown;
    if (isShown) positionAt(this.#crosshair, this.#viewport.toPanel(state.cursor));
    if (this.#kind) this.#readout.value = isShown ? readoutOf(this.#kind, state.shown, state.cursor) : "";
  }
}
