/** three.js, out of K3D's bundle. That is an AMD module, which hands itself to a global `define`. */

let bundle;

globalThis.define = (name, dependencies, factory) => (bundle = factory());
await import("../k3d.js");
delete globalThis.define;

export const { THREE } = bundle.ThreeJsProvider;
