"""A simulated scene as the shape network's evidence, with the true shape in the same voxels."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import get_context

import cv2
import numpy as np
import open3d as o3d
from scenes import training_simulation

from bidcd.atomic import staged_folder
from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.blocks import SIDE, VOXELS, Blocks
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.projection import is_inside, project, projection_matrix
from bidcd.geometry.transforms import from_rpy, from_vector, transform_points
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.filtering import clean_depth
from bidcd.groundtruth.hull.raster import THICKNESS
from bidcd.groundtruth.lattice import Lattice
from bidcd.groundtruth.shaping.evidence import FULL_SCALE, NEAR_GAP
from bidcd.groundtruth.shaping.layout import OFFSETS
from bidcd.groundtruth.shaping.network import TRUNCATION
from bidcd.groundtruth.shaping.network_input import network_input
from bidcd.groundtruth.shaping.shapes import MIN_FRAMES
from bidcd.groundtruth.support import find_support
from bidcd.groundtruth.views import Observation, View
from bidcd.parallel import kernel

VARIANTS = 2  # of each scene
TRUTH_CHANNELS = 3
TRUE_DISTANCE, VISIBILITY, IS_PART = range(TRUTH_CHANNELS)
BOUNDS_AROUND_FOCUS = [[-0.23, 0.23], [-0.23, 0.23], [-0.04, 0.18]]  # metres
DEPTH_EDGE = 0.004  # metres: readings that differ by more are of two surfaces
POSE_NOISE = np.repeat([np.radians(0.02), 0.00015], 3)  # radians and metres that registration leaves


@dataclass(frozen=True)
class ShapeExample:
    blocks: Blocks
    evidence: np.ndarray
    truth: np.ndarray  # (blocks, TRUTH_CHANNELS, VOXELS) int8

    def save(self, path):
        np.savez(path, keys=self.blocks.keys, evidence=self.evidence, truth=self.truth)

    @classmethod
    def load(cls, path):
        with np.load(path) as arrays:
            return cls(Blocks(arrays["keys"]), arrays["evidence"], arrays["truth"])


def write_examples(scenes, folder):
    """List the examples of the first `scenes` scenes, after making on all cores those that the folder lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        missing = [number for number in range(scenes) if not (folder / f"{number:03d}").exists()]
        for number in pool.map(partial(_write_scene_examples, folder=folder), missing):
            print(f"Scene {number} is done", flush=True)
    return [path for number in range(scenes) for path in sorted(folder.glob(f"{number:03d}/*.npz"))]


def _write_scene_examples(number, folder):
    simulation = training_simulation(number)
    all_simulated = [simulated for view in simulation for simulated in view.frames]
    frames = [replace(simulated.frame, base_from_camera=simulated.true_base_from_camera) for simulated in all_simulated]
    true_depths = [simulated.shot.true_depth for simulated in all_simulated]
    with staged_folder(folder / f"{number:03d}") as staged:
        for variant in range(VARIANTS):
            rng = np.random.default_rng([number, variant])
            if example := make_example(frames, true_depths, simulation.scene, rng):
                example.save(staged / f"{variant}.npz")
    return number


def make_example(frames, true_depths, scene, rng):
    """Draw one way in which a scene might have been recorded and fused. Gives None if it shows no support."""
    count = len(frames) if rng.random() < 0.5 else rng.integers(MIN_FRAMES, len(frames))
    chosen = rng.permutation(len(frames))[:count]
    camera = CameraFaults.draw(rng)
    recorded = [camera.applied(frames[index], true_depths[index], rng) for index in chosen]

    voxel = 0.001 * camera.binning * rng.choice([1, 1, rng.uniform(0.85, 1.3)])
    bounds = Workspace.from_limits(scene.focus[:, None] + BOUNDS_AROUND_FOCUS)
    support = find_support([View.of(frame) for frame in recorded], bounds, THICKNESS * voxel)
    if support is None:
        return None
    shift_x, shift_y = rng.uniform(0, SIDE * voxel, 2)
    yaw = rng.uniform(0, 2 * np.pi)
    support = support @ from_rpy((shift_x, shift_y, 0), (0, 0, yaw))
    lattice = Lattice.on(support, voxel)
    blocks, evidence = network_input(list(map(_observed, recorded)), bounds, support, lattice, voxel)
    return ShapeExample(blocks, evidence, _truth(blocks, lattice, scene, frames, true_depths))


@dataclass(frozen=True)
class CameraFaults:
    """Random changes to the simulated camera, so that the network does not count on that camera's own faults."""

    binning: int
    is_exact: bool  # rendered depth, which widens nothing
    widening_px: int
    noise: float  # metres
    noise_px: float
    blur_px: float
    pose_noise: float  # in multiples of POSE_NOISE

    @classmethod
    def draw(cls, rng):
        return cls(
            binning=int(rng.choice([1, 2], p=[0.75, 0.25])),
            is_exact=rng.random() < 0.14,
            widening_px=int(rng.choice([0, 1, 2], p=[0.8, 0.13, 0.07])),
            noise=rng.choice([0, rng.uniform(0.0003, 0.0015)], p=[0.65, 0.35]),
            noise_px=rng.uniform(5, 20),
            blur_px=rng.choice([0, rng.uniform(0.5, 1.2)], p=[0.7, 0.3]),
            pose_noise=rng.choice([1, rng.uniform(1, 3)], p=[0.7, 0.3]),
        )

    def applied(self, frame, true_depth, rng):
        depth = true_depth.round(3) if self.is_exact else _widened(frame.depth, self.widening_px)
        rows, columns = depth.shape
        ripple = rng.standard_normal((int(rows / self.noise_px), int(columns / self.noise_px)), np.float32)
        ripple = cv2.resize(ripple, (columns, rows), interpolation=cv2.INTER_CUBIC)
        depth = (depth + self.noise * self.binning * ripple * (depth > 0)).astype(np.float32)
        rgb = cv2.GaussianBlur(frame.rgb, (0, 0), self.blur_px) if self.blur_px else frame.rgb

        intrinsics = frame.intrinsics.resized(columns // self.binning, rows // self.binning)
        if self.binning > 1:
            rgb = cv2.resize(rgb, (intrinsics.width, intrinsics.height), interpolation=cv2.INTER_AREA)
            depth = _binned(depth, rng)
        pose = frame.pose @ from_vector(rng.normal(0, self.pose_noise * POSE_NOISE))
        return replace(frame, rgb=rgb, depth=depth, intrinsics=intrinsics, base_from_camera=pose)


def _widened(depth, pixels):
    """Spread near surfaces over the far ones beside them, as stereo matching does."""
    side = 2 * pixels + 1
    holes_far_away = np.where(depth > 0, depth, np.float32(9))
    nearest = cv2.erode(holes_far_away, np.ones((side, side), np.uint8))
    return np.where(depth - nearest > DEPTH_EDGE, nearest, depth)


def _binned(depth, rng):
    """Halve the size, with the mean of each four readings where they agree and one of them elsewhere."""
    corners = np.stack([depth[0::2, 0::2], depth[0::2, 1::2], depth[1::2, 0::2], depth[1::2, 1::2]])
    return np.where(np.ptp(corners, axis=0) < DEPTH_EDGE, corners.mean(axis=0), corners[rng.integers(4)])


def _observed(frame):
    everywhere = np.ones(frame.depth.shape, bool)
    depth = clean_depth(frame.depth, everywhere, GroundTruthSettings())
    return Observation(frame.intrinsics, frame.pose, frame.rgb, depth, ~everywhere)


def _truth(blocks, lattice, scene, frames, true_depths):
    """Label the voxels. Space is solid unless some view truly sees through it, which needs no closed meshes."""
    voxels = (SIDE * blocks.coordinates[:, None] + OFFSETS.T).reshape(-1, 3)
    points = transform_points(lattice.base_from_voxel, voxels).astype(np.float32)
    is_free = np.zeros(len(points), bool)
    view_counts = np.zeros(len(points), np.float32)
    for frame, depth in zip(frames, true_depths, strict=True):
        projection = projection_matrix(frame.intrinsics, frame.pose)
        _add_view(points, projection, depth, NEAR_GAP * lattice.voxel, is_free, view_counts)

    near = view_counts > 0
    meshes = [body.mesh for body in scene.bodies]
    whole = Mesh.joined(meshes)
    index = o3d.t.geometry.RaycastingScene()
    index.add_triangles(whole.vertices.astype(np.float32), whole.triangles.astype(np.uint32))
    closest = index.compute_closest_points(o3d.core.Tensor(points[near]))
    distance = np.linalg.norm(closest["points"].numpy() - points[near], axis=1) / lattice.voxel
    is_part = np.repeat([body.is_part for body in scene.bodies], [len(mesh.triangles) for mesh in meshes])

    truth = np.zeros((TRUTH_CHANNELS, len(points)), np.float32)
    truth[TRUE_DISTANCE] = 1
    truth[TRUE_DISTANCE, near] = np.minimum(distance / TRUNCATION, 1)
    truth[TRUE_DISTANCE] *= np.where(is_free, 1, -1)
    truth[VISIBILITY] = view_counts / len(frames)
    truth[IS_PART, near] = is_part[closest["primitive_ids"].numpy()]
    quantised = np.rint(FULL_SCALE * truth).astype(np.int8)
    return quantised.reshape(TRUTH_CHANNELS, -1, VOXELS).transpose(1, 0, 2).copy()


@kernel
def _add_view(points, projection, depth, band, is_free, view_counts):
    """Mark the points that a view sees through, and count those within `band` metres of the surface that it sees."""
    for index in range(len(points)):
        u, v, z = project(projection, points[index, 0], points[index, 1], points[index, 2])
        if is_inside(depth, u, v):
            x, y = int(u), int(v)
            is_free[index] |= min(depth[y, x], depth[y, x + 1], depth[y + 1, x], depth[y + 1, x + 1]) > z
            view_counts[index] += abs(depth[int(v + 0.5), int(u + 0.5)] - z) < band
