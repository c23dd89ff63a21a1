/** Draws one mesh, and finds the point of it under the pointer. */

import { THREE } from "./three.js";

const PLAIN_COLOUR = 0xc8ccd2;
const FIELD_OF_VIEW_DEG = 40;
const START_ASPECT = 16 / 10; // until the view has a size
const NEAR_PLANE = 0.002; // metres
const FAR_PLANE = 20; // metres

/** Paints each pixel with its place in the base frame. Casting a ray at a million triangles would take far longer. */
const positionMaterial = new THREE.ShaderMaterial({
  side: THREE.DoubleSide,
  blending: THREE.NoBlending,
  vertexShader: `varying vec3 place;
    void main() { place = position; gl_Position = projectionMatrix * modelViewMatrix * vec4(position, 1.0); }`,
  fragmentShader: `varying vec3 place;
    void main() { gl_FragColor = vec4(place, 1.0); }`,
});

const surfaceMaterial = (options) =>
  new THREE.MeshLambertMaterial({ side: THREE.DoubleSide, flatShading: true, ...options });

export class MeshRenderer {
  camera = new THREE.PerspectiveCamera(FIELD_OF_VIEW_DEG, START_ASPECT, NEAR_PLANE, FAR_PLANE);

  #materials = { coloured: surfaceMaterial({ vertexColors: true }), plain: surfaceMaterial({ color: PLAIN_COLOUR }) };
  #mesh = new THREE.Mesh(new THREE.BufferGeometry(), this.#materials.coloured);
  #ambient = new THREE.AmbientLight();
  #world = new THREE.Scene();
  #onePixel = new THREE.WebGLRenderTarget(1, 1, { type: THREE.FloatType });
  #renderer;

  constructor(canvas) {
    this.#renderer = new THREE.WebGLRenderer({ canvas, alpha: true, antialias: false });
    this.#renderer.outputColorSpace = THREE.LinearSRGBColorSpace; // the mesh's colours are a camera's, and stay so
    const headlight = new THREE.DirectionalLight(0xffffff, 2.2);
    headlight.position.set(-0.4, 0.5, 1);
    this.camera.add(headlight, headlight.target);
    this.#mesh.frustumCulled = false;
    this.#world.add(this.#mesh, this.camera, this.#ambient);
  }

  /** Take a mesh as the server packs it, or with null drop it. */
  load(content) {
    this.#mesh.geometry.dispose();
    this.#mesh.geometry = content ? unpacked(content) : new THREE.BufferGeometry();
  }

  draw({ width, height }, isColoured) {
    this.#mesh.material = isColoured ? this.#materials.coloured : this.#materials.plain;
    this.#ambient.intensity = isColoured ? 1.8 : 0.9;
    this.#renderer.setDrawingBufferSize(width, height, devicePixelRatio);
    this.#renderer.render(this.#world, this.camera);
  }

  /** The surface's point at a place in a view of that size, or null. */
  pick({ x, y }, { width, height }) {
    const found = new Float32Array(4);
    this.camera.setViewOffset(width, height, x - 0.5, y - 0.5, 1, 1);
    this.#world.overrideMaterial = positionMaterial;
    this.#renderer.setRenderTarget(this.#onePixel);
    this.#renderer.render(this.#world, this.camera);
    this.#renderer.readRenderTargetPixels(this.#onePixel, 0, 0, 1, 1, found);
    this.#renderer.setRenderTarget(null);
    this.#world.overrideMaterial = null;
    this.camera.clearViewOffset();
    const isOnSurface = found[3] !== 0; // the alpha channel
    return isOnSurface ? new THREE.Vector3().fromArray(found) : null;
  }
}

/** Read what `packed_mesh` in payloads.py wrote. */
function unpacked(content) {
  const [vertexCount, triangleCount] = new Uint32Array(content, 0, 2);
  const positions = new Float32Array(content, 2 * Uint32Array.BYTES_PER_ELEMENT, 3 * vertexCount);
  const corners = new Uint32Array(content, positions.byteOffset + positions.byteLength, 3 * triangleCount);
  const colours = new Uint8Array(content, corners.byteOffset + corners.byteLength);
  return new THREE.BufferGeometry()
    .setIndex(new THREE.BufferAttribute(corners, 1))
    .setAttribute("position", new THREE.BufferAttribute(positions, 3))
    .setAttribute("color", new THREE.BufferAttribute(colours, 3, true));
}
