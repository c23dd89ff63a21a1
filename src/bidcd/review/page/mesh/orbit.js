/** Moves the 3D camera about whatever the pointer is on. Places are in shares of the view, from its top left. */

import { THREE } from "./three.js";

const { Quaternion, Vector3 } = THREE;

const TURN_PER_VIEW = 4; // radians, for a drag across the whole view
const MIN_DISTANCE = 0.01; // metres
const MAX_DISTANCE = 10; // metres
const START_ELEVATION = 0.7; // radians
const FIT_MARGIN = 1.15;
const MIN_COSINE_FOR_Z_UP = 0.5; // between the base frame's z and the direction towards the cameras
const MIN_UPRIGHTNESS = 0.02; // the camera stops short of turning over

export class Orbit {
  #camera;
  #up = new Vector3(0, 0, 1);
  #pivot = new Vector3(); // the last point of the surface that was pointed at

  constructor(camera) {
    this.#camera = camera;
  }

  /** Look at the workspace from beside the first frame, and from far enough to see the cameras. */
  reset({ workspace, frames }) {
    const [x0, x1, y0, y1, z0, z1] = workspace;
    const centre = new Vector3((x0 + x1) / 2, (y0 + y1) / 2, (z0 + z1) / 2);
    const poseColumns = (index) => frames.map(({ pose }) => new Vector3(...pose.map((row) => row[index])));
    const viewAxes = poseColumns(2);
    const positions = poseColumns(3);

    // No axis of the base frame needs to be up, but on average the cameras look down.
    const towardsCameras = viewAxes.reduce((sum, axis) => sum.sub(axis), new Vector3()).normalize();
    this.#up = towardsCameras.z > MIN_COSINE_FOR_Z_UP ? new Vector3(0, 0, 1) : towardsCameras;

    const side = positions[0].clone().sub(centre).cross(this.#up);
    // If the first camera is straight above the centre, any level direction will do.
    if (side.length() < MIN_DISTANCE) side.set(1, 0.5, 0.25).projectOnPlane(this.#up);
    const direction = side
      .clone()
      .setLength(Math.cos(START_ELEVATION))
      .addScaledVector(this.#up, Math.sin(START_ELEVATION));
    const front = centre.clone().addScaledVector(side.normalize(), (x1 - x0) / 2);
    this.#fit([...positions, centre, front], direction);
  }

  /** Close in on a point, so that `size` metres fill the view. */
  closeIn({ point, size }) {
    const backwards = this.#camera.getWorldDirection(new Vector3()).negate();
    const distance = size / 2 / this.#halfHeight;
    this.#lookAt(new Vector3(...point), backwards, distance);
  }

  /** Choose the point to move about: that of the surface, or else one as far away as the last. */
  anchor(place, surfacePoint) {
    this.#pivot = surfacePoint ?? this.#atPivotDepth(place);
  }

  zoom(factor) {
    const offset = this.#camera.position.clone().sub(this.#pivot);
    const distance = THREE.MathUtils.clamp(offset.length() / factor, MIN_DISTANCE, MAX_DISTANCE);
    this.#camera.position.copy(this.#pivot).add(offset.setLength(distance));
    this.#camera.updateMatrixWorld();
  }

  /** Slide so that the anchor is at this place. */
  pan(place) {
    this.#camera.position.add(this.#pivot.clone().sub(this.#atPivotDepth(place)));
    this.#camera.updateMatrixWorld();
  }

  turn(across, down) {
    const camera = this.#camera;
    const right = new Vector3(1, 0, 0).applyQuaternion(camera.quaternion);
    const tilt = new Quaternion().setFromAxisAngle(right, -TURN_PER_VIEW * down);
    const tiltedUp = new Vector3(0, 1, 0).applyQuaternion(camera.quaternion).applyQuaternion(tilt);
    const rotation = new Quaternion().setFromAxisAngle(this.#up, -TURN_PER_VIEW * across);
    if (tiltedUp.dot(this.#up) > MIN_UPRIGHTNESS) rotation.multiply(tilt);
    camera.position.sub(this.#pivot).applyQuaternion(rotation).add(this.#pivot);
    camera.quaternion.premultiply(rotation);
    camera.updateMatrixWorld();
  }

  /** Half of the view's height, one metre away. */
  get #halfHeight() {
    return Math.tan(THREE.MathUtils.degToRad(this.#camera.fov / 2));
  }

  /** Look from a direction, and from just far enough that all points are in view. */
  #fit(points, direction) {
    const trialDistance = 1;
    const inCameraFrame = (point) => this.#camera.worldToLocal(point.clone());
    this.#lookAt(points[0], direction, trialDistance);
    const bounds = new THREE.Box3().setFromPoints(points.map(inCameraFrame));
    const middle = this.#camera.localToWorld(bounds.getCenter(new Vector3()));

    this.#lookAt(middle, direction, trialDistance);
    const distances = points.map((point) => {
      const { x, y, z } = inCameraFrame(point);
      const neededHalfHeight = FIT_MARGIN * Math.max(Math.abs(x) / this.#camera.aspect, Math.abs(y));
      const nearerThanMiddle = z + trialDistance; // the camera looks along its negative z
      return neededHalfHeight / this.#halfHeight + nearerThanMiddle;
    });
    this.#lookAt(middle, direction, Math.max(...distances));
  }

  #lookAt(point, direction, distance) {
    this.#pivot = point;
    this.#camera.up.copy(this.#up);
    this.#camera.position.copy(point).addScaledVector(direction, distance);
    this.#camera.lookAt(point);
    this.#camera.updateMatrixWorld();
  }

  #atPivotDepth({ x, y }) {
    const { z } = this.#pivot.clone().project(this.#camera);
    return new Vector3(2 * x - 1, 1 - 2 * y, z).unproject(this.#camera);
  }
}
