/** What a picture's colours stand for, and its value under the cursor. */

import { legends } from "../api.js";
import { element } from "../dom.js";
import { MM_PER_UNIT, valueAt } from "./layers.js";

const GRADIENT_STEP = 15; // of the 256 colours

const rgb = (colour) => `rgb(${colour.join(" ")})`;
const signed = (number, digits) => `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(digits)}`;

function patch(className, background) {
  const made = element("i", { className });
  made.style.background = background;
  return made;
}

const swatch = (colour, label) => element("span", {}, patch("swatch", rgb(colour)), label);

function gradient(colours, start, end) {
  const stops = colours.filter((_, index) => index % GRADIENT_STEP === 0).map(rgb);
  return element("span.scale", {}, start, patch("gradient", `linear-gradient(to right, ${stops})`), end);
}

export function legendOf({ style }, scale) {
  switch (style) {
    case "depth":
      return [gradient(legends.depthColours, `${scale.low}`, `${scale.high} mm`), swatch([0, 0, 0], "none")];
    case "difference":
      return [
        gradient(legends.differenceColours, `nearer ${signed(scale.low, 0)}`, `${signed(scale.high, 0)} mm further`),
        swatch(legends.missingColour, "missing"),
      ];
    case "source":
      return Object.values(legends.sources).reverse().map(({ colour, label }) => swatch(colour, label));
    default:
      return [];
  }
}

export function readoutOf(kind, layers, cursor) {
  if (kind.style === "colour") return `x ${Math.floor(cursor.x)}  y ${Math.floor(cursor.y)}`;
  const [first, second] = kind.layers.map((name) => valueAt(layers[name], cursor));
  if (kind.style === "source") return legends.sources[first].label;
  if (!first || second === 0) return "none";
  return kind.style === "depth" ? `${(first * MM_PER_UNIT).toFixed(1)} mm` : `${signed((first - second) * MM_PER_UNIT, 1)} mm`;
}
