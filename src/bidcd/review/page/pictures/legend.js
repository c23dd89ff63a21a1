/** What a picture's colours stand for, and its value under the cursor. */

import { legends } from "../api.js";
import { element } from "../dom.js";
import { millimetresOf } from "./values.js";

const GRADIENT_STEP = 15; // of the 256 colours

const rgb = (colour) => `rgb(${colour.join(" ")})`;
const signed = (number, digits) => `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(digits)}`;

function patch(className, background) {
  const node = element("i", { className });
  node.style.background = background;
  return node;
}

const swatch = (colour, label) => element("span", {}, patch("swatch", rgb(colour)), label);

function gradient(colours, start, end) {
  const stops = colours.filter((_, index) => index % GRADIENT_STEP === 0).map(rgb);
  return element("span.scale", {}, start, patch("gradient", `linear-gradient(to right, ${stops})`), end);
}

export function legendOf({ style }, scale) {
  switch (style) {
    case "depth":
    case "height":
      return [gradient(legends.depthColours, `${scale.low}`, `${scale.high} mm`), swatch([0, 0, 0], "none")];
    case "difference":
      return [
        gradient(legends.differenceColours, `nearer ${signed(scale.low, 0)}`, `${signed(scale.high, 0)} mm further`),
        swatch(legends.missingColour, "missing"),
      ];
    case "source":
      return Object.values(legends.sources)
        .reverse()
        .map(({ colour, label }) => swatch(colour, label));
    default:
      return [];
  }
}

export function readoutOf(kind, shown, cursor) {
  const column = Math.floor(cursor.x);
  const row = Math.floor(cursor.y);
  const index = row * shown.width + column;
  if (kind.style === "colour") return `x ${column}  y ${row}`;
  if (kind.style === "source") return legends.sources[shown.layers.source.values[index] ?? 0].label;
  const millimetres = millimetresOf(kind, shown)(index);
  if (Number.isNaN(millimetres)) return "none";
  return `${kind.style === "depth" ? millimetres.toFixed(1) : signed(millimetres, 1)} mm`;
}
