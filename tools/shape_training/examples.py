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
from bidcd.groundtruth.shaping.evidence import BAND, FULL_SCALE, OFFSETS
from bidcd.groundtruth.shaping.network import REACH
from bidcd.groundtruth.shaping.survey import survey
from bidcd.groundtruth.support import find_support
from bidcd.groundtruth.views import Observation, View
from bidcd.parallel import kernel

VARIANTS = 2  # of each scene
DISTANCE, VISIBILITY, IS_PART = range(3)  # the channels of the truth
POSE_NOISE = np.repeat([np.radians(0.02), 0.00015], 3)  # what registration leaves


@dataclass(frozen=True)
class Example:
    blocks: Blocks
    evidence: np.ndarray
    truth: np.ndarray  # (blocks, 3, VOXELS) int8

    def save(self, path):
        np.savez(path, keys=self.blocks.keys, evidence=self.evidence, truth=self.truth)

    @classmethod
    def load(cls, path):
        with np.load(path) as arrays:
            return cls(Blocks(arrays["keys"]), arrays["evidence"], arrays["truth"])


def write_examples(scenes, folder):
    """Make those examples of so many scenes that the folder lacks, on all cores, and list all of them."""
    folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        missing = [number for number in range(scenes) if not (folder / f"{number:03d}").exists()]
        for number in pool.map(partial(_write_scene_examples, folder=folder), missing):
            print(f"Scene {number} is done", flush=True)
    return [path for number in range(scenes) for path in sorted(folder.glob(f"{number:03d}/*.npz"))]


def _write_scene_examples(number, folder):
    simulation = training_simulation(number)
    shots = [shot for view in simulation for shot in view.frames]
    frames = [replace(shot.frame, base_from_camera=shot.true_base_from_camera) for shot in shots]
    true_depths = [shot.shot.true_depth for shot in shots]
    with staged_folder(folder / f"{number:03d}") as staged:
        for variant in range(VARIANTS):
            if example := make_example(frames, true_depths, simulation.scene, np.random.default_rng([number, variant])):
                example.save(staged / f"{variant}.npz")
    return number


def make_example(frames, true_depths, scene, rng):
    """One way in which a scene might have been recorded and fused; None if it shows no support."""
    count = len(frames) if rng.random() < 0.5 else rng.integers(12, len(frames))
    chosen = rng.permutation(len(frames))[:count]
    camera = CameraFaults.draw(rng)
    recorded = [camera.applied(frames[index], true_depths[index], rng) for index in chosen]

    voxel = 0.001 * camera.binning * rng.choice([1, 1, rng.uniform(0.85, 1.3)])
    bounds = Workspace.from_limits(scene.focus[:, None] + [[-0.23, 0.23], [-0.23, 0.23], [-0.04, 0.18]])
    support = find_support([View.of(frame) for frame in recorded], bounds, THICKNESS * voxel)
    if support is None:
        return None
    support = support @ from_rpy((*rng.uniform(0, SIDE * voxel, 2), 0), (0, 0, rng.uniform(0, 2 * np.pi)))
    lattice = Lattice.on(support, voxel)
    blocks, evidence = survey(list(map(_observed, recorded)), bounds, support, lattice, voxel)
    return Example(blocks, evidence, _truth(blocks, lattice, scene, frames, true_depths))


@dataclass(frozen=True)
class CameraFaults:
    """Real cameras differ from the simulated one, and from each other. The network must not count on its faults."""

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
    nearest = cv2.erode(np.where(depth > 0, depth, np.float32(9)), np.ones((2 * pixels + 1,) * 2, np.uint8))
    return np.where(depth - nearest > 0.004, nearest, depth)


def _binned(depth, rng):
    """Half the size: the mean of each four readings where they agree, and one of them elsewhere."""
    corners = np.stack([depth[0::2, 0::2], depth[0::2, 1::2], depth[1::2, 0::2], depth[1::2, 1::2]])
    return np.where(np.ptp(corners, axis=0) < 0.004, corners.mean(axis=0), corners[rng.integers(4)])


def _observed(frame):
    everywhere = np.ones(frame.depth.shape, bool)
    depth = clean_depth(frame.depth, everywhere, GroundTruthSettings())
    return Observation(frame.intrinsics, frame.pose, frame.rgb, depth, ~everywhere)


def _truth(blocks, lattice, scene, frames, true_depths):
    """Space is solid unless some view truly sees through it: that renders exactly, and needs no closed meshes."""
    voxels = (SIDE * blocks.coordinates[:, None] + OFFSETS.T).reshape(-1, 3)
    points = transform_points(lattice.base_from_voxel, voxels).astype(np.float32)
    is_free, sightings = np.zeros(len(points), bool), np.zeros(len(points), np.float32)
    for frame, depth in zip(frames, true_depths, strict=True):
        _look(points, projection_matrix(frame.intrinsics, frame.pose), depth, BAND * lattice.voxel, is_free, sightings)

    near = sightings > 0
    meshes = [body.mesh for body in scene.bodies]
    whole, index = Mesh.joined(meshes), o3d.t.geometry.RaycastingScene()
    index.add_triangles(whole.vertices.astype(np.float32), whole.triangles.astype(np.uint32))
    closest = index.compute_closest_points(o3d.core.Tensor(points[near]))
    distance = np.linalg.norm(closest["points"].numpy() - points[near], axis=1) / lattice.voxel
    is_part = np.repeat([body.is_part for body in scene.bodies], [len(mesh.triangles) for mesh in meshes])

    truth = np.zeros((3, len(points)), np.float32)
    truth[DISTANCE] = 1
    truth[DISTANCE, near] = np.minimum(distance / REACH, 1)
    truth[DISTANCE] *= np.where(is_free, 1, -1)
    truth[VISIBILITY] = sightings / len(frames)
    truth[IS_PART, near] = is_part[closest["primitive_ids"].numpy()]
    return np.rint(FULL_SCALE * truth).astype(np.int8).reshape(3, -1, VOXELS).transpose(1, 0, 2).copy()


@kernel
def _look(points, projection, depth, band, is_free, sightings):
    for index in range(len(points)):
        u, v, z = project(projection, points[index, 0], points[index, 1], points[index, 2])
        if is_inside(depth, u, v):
            x, y = int(u), int(v)
            is_free[index] |= min(depth[y, x], depth[y, x + 1], depth[y + 1, x], depth[y + 1, x + 1]) > z
            sightings[index] += abs(depth[int(v + 0.5), int(u + 0.5)] - z) < band
