/** Making elements and writing figures. Text always goes in as text, never as HTML. */

export const byId = (id) => document.getElementById(id);

/** Make an element. `name` is a tag with any classes, such as "span.badge.failed". */
export function element(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes.filter(Boolean));
  return fill(node, ...children);
}

export function svgElement(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, ...children);
}

/** Replace an element's children. Lists are flattened, and false or null is left out. */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(2).filter((child) => child || child === 0));
  return parent;
}

/** Wrap a handler so that a double click counts once. */
export const singleClick = (action) => (event) => {
  if (event.detail <= 1) action();
};

export const button = (label, action, name = "button") => element(name, { onclick: singleClick(action) }, label);

export const option = (value, label) => element("option", { value }, label);

/** Put an absolutely positioned element at a place in its parent, in pixels. */
export function positionAt(node, { x, y }) {
  Object.assign(node.style, { left: `${x}px`, top: `${y}px` });
  return node;
}

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

export const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
