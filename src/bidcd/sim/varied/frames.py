"""Training frames: windows on a varied scene, each from another viewpoint and another camera."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator

from bidcd.atomic import staged_folder
from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import from_rpy, look_along
from bidcd.geometry.workspace import Workspace
from bidcd.scenes.layout import Layer
from bidcd.scenes.writer import SceneWriter
from bidcd.sim.scene import Body, Scene, random_scene
from bidcd.sim.shapes import box
from bidcd.sim.tracer import Tracer
from bidcd.sim.varied.bench import bench_scene
from bidcd.sim.varied.camera import shoot_varied
from bidcd.sim.varied.clutter import cluttered_scene, plastic_or_metal, turned_part

VIEWS = 8
WINDOW = 480, 384  # a part of the image, around a part: the rest is mostly table, which teaches little
FOCAL_PX = 640, 790  # half as fine again as the networks' grids
LAMP_FIELD = Intrinsics(384, 384, 700.0, 700.0, 191.5, 191.5)
CELL_WORKSPACE = Workspace((-0.2, 0.2), (-0.2, 0.2), (-0.02, 0.15))
MAX_PART_SHARE = 0.6  # of a window
MIN_DISTANCE = 0.2
VIEWPOINT_TRIES = 10
OBSTRUCTED_SHARE = 0.25  # of the scenes, whose last view has something too near to measure


def write_varied_scene(seed: int, path: Path, bench_share: float) -> None:
    """Write a scene folder with exact truth, in which every frame comes from a different camera.

    `bench_share` is the chance of a bench. Otherwise it is as likely a cell's table or bin as industrial clutter.
    """
    rng = np.random.default_rng([seed, 2])
    kind = rng.random()
    is_industrial = kind < 1 - bench_share
    if kind < (1 - bench_share) / 2:
        scene = random_scene(rng, CELL_WORKSPACE, "bin" if rng.random() < 0.6 else "table")
    else:
        scene = cluttered_scene(rng) if is_industrial else bench_scene(rng)
    with staged_folder(path) as staged:
        writer = SceneWriter(staged)
        for frame_id, (tracer, window, pose) in enumerate(_views(scene, is_industrial, rng)):
            shot = shoot_varied(tracer, window, pose, rng, d415_share=0.65 if is_industrial else 0.1)
            writer.add_frame(Frame(frame_id, shot.rgb, shot.depth, window, pose))
            writer.add_image(Layer.DEPTH_TRUE, frame_id, shot.true_depth)
            writer.add_image(Layer.MASK_OBJECTS, frame_id, shot.is_part)
        writer.finish({"source": "varied simulation", "seed": seed})


def _views(scene: Scene, is_industrial: bool, rng: Generator) -> Iterator[tuple[Tracer, Intrinsics, Transform]]:
    tracer = Tracer(scene)
    tracer.room_lights = tracer.lamp_lights(LAMP_FIELD)
    centres = [body.mesh.vertices.mean(axis=0) for body in scene.bodies if body.is_part] or [scene.focus]
    for view in range(VIEWS):
        target = scene.focus + (centres[rng.integers(len(centres))] - scene.focus) * rng.uniform(0.4, 1)
        window, pose = _usable_viewpoint(tracer, target, is_industrial, rng)
        if view < VIEWS - 1 or rng.random() > OBSTRUCTED_SHARE:
            yield tracer, window, pose
        else:
            obstacles = [_too_near(window, pose, rng) for _ in range(rng.integers(1, 3))]
            obstructed = Tracer(scene.with_bodies(*obstacles))
            obstructed.room_lights = tracer.room_lights
            yield obstructed, window, pose


def _usable_viewpoint(
    tracer: Tracer, target: Array, is_industrial: bool, rng: Generator
) -> tuple[Intrinsics, Transform]:
    """Draw viewpoints until one shows a part and its surroundings, from neither behind a wall nor very close."""
    for _ in range(VIEWPOINT_TRIES):
        window, pose = _viewpoint(target, is_industrial, rng)
        depth, body = tracer.unlit(window.resized(24, 20), pose)
        if 0 < tracer.is_part(body).mean() < MAX_PART_SHARE and depth[depth > 0].min() > MIN_DISTANCE:
            break
    return window, pose


def _viewpoint(target: Array, is_industrial: bool, rng: Generator) -> tuple[Intrinsics, Transform]:
    usual_distance = (0.3, 0.55) if is_industrial else (0.4, 0.85)
    is_usual = rng.random() < 0.82  # or else from 0.22 to 1.76 m, evenly in the logarithm
    distance = rng.uniform(*usual_distance) if is_usual else 0.22 * 8 ** rng.random()
    min_elevation_deg = 30 if is_industrial else 8
    elevation = np.radians(rng.triangular(min_elevation_deg, min_elevation_deg + 25, 100))
    azimuth = rng.uniform(0, 2 * np.pi)
    outward = np.array([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)])
    is_upright = not is_industrial and rng.random() < 0.7
    roll = rng.normal(0, 0.15) if is_upright else rng.uniform(-np.pi, np.pi)
    # Turned, so that the target lies anywhere in the whole image; the window then follows it.
    turn = from_rpy((0, 0, 0), (rng.uniform(-0.25, 0.25), rng.uniform(-0.35, 0.35), 0))
    pose = look_along(target + distance * outward, -outward, roll) @ turn
    x, y, z = pose[:3, :3].T @ -outward
    focal = float(rng.uniform(*FOCAL_PX))
    target_px = np.multiply(WINDOW, rng.uniform(0.35, 0.65, 2))
    cx, cy = target_px - focal * np.array([x, y]) / z
    return Intrinsics(*WINDOW, focal, focal, float(cx), float(cy)), pose


def _too_near(window: Intrinsics, base_from_camera: Transform, rng: Generator) -> Body:
    """Make something between the camera and its range, as a finger or a cable would be."""
    ray = window.rays[rng.integers(window.height), rng.integers(window.width)]
    centre = ray * rng.uniform(0.1, 0.24)
    half = rng.uniform((0.001, 0.01, 0.001), (0.015, 0.08, 0.01))
    shape = box(-half, half) if rng.random() < 0.6 else turned_part(rng)
    placed = shape.moved(base_from_camera @ from_rpy(centre, rng.normal(0, (0.4, 0.4, 3))))
    return Body(placed, plastic_or_metal(rng))
