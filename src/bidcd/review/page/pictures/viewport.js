/** How the shared view lays an image onto a panel. */

import { clamp } from "../dom.js";
import { WHOLE_IMAGE } from "../state.js";
import { MAX_ZOOM } from "./tracking.js";

export class Viewport {
  /** `image` and `panel` each have a width and a height, in their own pixels. */
  constructor(view, image, panel) {
    this.image = image;
    this.panel = panel;
    this.zoom = view.zoom;
    this.scale = view.zoom * Math.min(panel.width / image.width, panel.height / image.height);
    this.left = this.#imageStart(view.x, image.width, panel.width);
    this.top = this.#imageStart(view.y, image.height, panel.height);
  }

  /** Where the image starts along one axis. It is centred if it fits, and otherwise leaves no gap. */
  #imageStart(middle, imageLength, panelLength) {
    const length = imageLength * this.scale;
    const spare = panelLength - length;
    return spare >= 0 ? spare / 2 : clamp(panelLength / 2 - middle * length, spare, 0);
  }

  toImage({ x, y }) {
    return { x: (x - this.left) / this.scale, y: (y - this.top) / this.scale };
  }

  toPanel({ x, y }) {
    return { x: this.left + x * this.scale, y: this.top + y * this.scale };
  }

  /** The image's pixels that are in view. */
  get region() {
    const start = this.toImage({ x: 0, y: 0 });
    const end = this.toImage({ x: this.panel.width, y: this.panel.height });
    return {
      left: Math.max(Math.floor(start.x), 0),
      top: Math.max(Math.floor(start.y), 0),
      right: Math.min(Math.ceil(end.x), this.image.width),
      bottom: Math.min(Math.ceil(end.y), this.image.height),
    };
  }

  /** The view that is `factor` times as large, and has the same pixel under the pointer. */
  zoomed(pointer, factor) {
    const zoom = clamp(this.zoom * factor, 1, MAX_ZOOM);
    return zoom === 1 ? WHOLE_IMAGE : this.#viewWithPixelAt(this.toImage(pointer), pointer, zoom);
  }

  /** The view that has the pixel which was grabbed under the pointer. */
  dragged(grabbed, pointer) {
    return this.zoom === 1 ? WHOLE_IMAGE : this.#viewWithPixelAt(grabbed, pointer, this.zoom);
  }

  #viewWithPixelAt(pixel, pointer, zoom) {
    const scale = (this.scale * zoom) / this.zoom;
    const x = pixel.x + (this.panel.width / 2 - pointer.x) / scale;
    const y = pixel.y + (this.panel.height / 2 - pointer.y) / scale;
    return { x: clamp(x / this.image.width, 0, 1), y: clamp(y / this.image.height, 0, 1), zoom };
  }
}
