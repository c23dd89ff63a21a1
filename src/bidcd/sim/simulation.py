"""A seeded scene, recorded from the cell's viewpoints."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

import numpy as np

from bidcd.config.cell import Cell, default_cell
from bidcd.config.collection import MAX_ERROR_MULTIPLIER
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.geometry.depth_correction import DepthCorrection
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import invert
from bidcd.parallel import parallel_map
from bidcd.sim.arm import fingers, lights_with_arm
from bidcd.sim.d415 import Shot
from bidcd.sim.parts import built_in_part, own_part
from bidcd.sim.rig import MountedCamera, with_kinematic_error
from bidcd.sim.scene import Layout, random_scene
from bidcd.sim.shapes import turn_about_z
from bidcd.sim.textures import BACKGROUNDS
from bidcd.sim.tracer import Tracer

START_NS = 1_700_000_000 * 10**9
STOP_INTERVAL_NS = 3 * 10**9


@dataclass(frozen=True)
class SimOptions:
    cell: Cell = field(default_factory=default_cell)
    views: int | None = None  # None: drawn from the cell's range
    layout: Layout = "table"
    background: str | None = None
    meshes: Sequence[Path] = ()  # used instead of the built-in parts
    width: int = 1280
    gripper: bool = False
    depth_scale_error: float = 0.0  # if given, each camera reads long or short by just this share
    depth_error: float = 1.0  # the systematic error of uncalibrated cameras, as a multiple of a real camera's
    glossy: bool = False  # otherwise one table in four is
    moving_light: bool = False  # the arm casts a shadow, and carries a lamp
    clear_share: float = 0.0  # of the parts, which are then tall clear jars and tubes

    def __post_init__(self) -> None:
        if self.background not in (None, *BACKGROUNDS):
            raise BidcdError(f"Unknown background '{self.background}'. Choose one of: {', '.join(BACKGROUNDS)}.")
        if self.layout not in get_args(Layout):
            raise BidcdError(f"Unknown layout '{self.layout}'. Choose one of: {', '.join(get_args(Layout))}.")
        for name, most in (("depth_error", MAX_ERROR_MULTIPLIER), ("clear_share", 1)):
            if not 0 <= getattr(self, name) <= most:
                raise BidcdError(f"{name} is {getattr(self, name)}, and must be from 0 to {most:g}.")


@dataclass(frozen=True)
class SimulatedFrame:
    frame: Frame  # what the robot would record, reported pose included
    shot: Shot
    true_base_from_camera: Transform


@dataclass(frozen=True)
class SimulatedView:
    stamp_ns: int
    base_from_flange: Transform  # as reported
    frames: list[SimulatedFrame]


class Simulation:
    """A random scene and the arm's stops around it.

    Iterating renders the views. The same seed gives the same images, however many cores do it.
    """

    def __init__(self, seed: int, options: SimOptions | None = None) -> None:
        options = options or SimOptions()
        self.seed, self.options = seed, options
        self.cell = cell = options.cell
        if not (cell.workspace and cell.cameras and cell.base_frame):
            raise BidcdError("To simulate a cell, its file must give base_frame, workspace and cameras.")
        if len({camera.mount.parent for camera in cell.wrist_cameras.values()}) > 1:
            raise BidcdError("Each camera's mount.parent must be base_frame or the one flange that the others use.")
        self.base_frame = cell.base_frame
        rng = np.random.default_rng(seed)
        catalogue = [own_part(path) for path in options.meshes] or [built_in_part]
        self.scene = random_scene(
            rng,
            cell.workspace,
            options.layout,
            options.background,
            catalogue,
            glossy=options.glossy,
            clear_share=options.clear_share,
        )
        self.cameras = MountedCamera.all_of(cell, rng, options.width, options.depth_error, options.depth_scale_error)
        count = options.views or (cell.viewpoints.draw_count(rng) if cell.wrist_cameras else 1)
        self.flange_poses = [
            base_from_rig @ turn_about_z(rng.uniform(-np.pi, np.pi)) @ invert(cell.flange_from_rig)
            for base_from_rig in cell.viewpoints.draw(self.scene.focus, count, rng)
        ]
        self.tracer = Tracer(self.scene)

    @property
    def true_corrections(self) -> dict[str, DepthCorrection]:
        """By camera: what turns its readings into true depth."""
        return {camera.name: camera.sensor.depth_correction for camera in self.cameras}

    def __len__(self) -> int:
        return len(self.flange_poses)

    def __iter__(self) -> Iterator[SimulatedView]:
        return parallel_map(self.view, range(len(self)))

    def view(self, stop: int) -> SimulatedView:
        """Render every camera's frame at one of the arm's stops."""
        rng = np.random.default_rng([self.seed, 1, stop])
        stamp_ns = START_NS + stop * STOP_INTERVAL_NS
        reported = self.flange_poses[stop]
        actual = with_kinematic_error(reported, rng)
        tracer, frames = self._tracer_at(actual), []
        for frame_id, camera in enumerate(self.cameras, start=stop * len(self.cameras)):
            true_pose = camera.true_pose(actual)
            shot = camera.sensor.shoot(self._seen_by(camera, tracer, true_pose), true_pose, rng)
            intrinsics, pose = camera.sensor.colour, camera.reported_pose(reported)
            frame = Frame(frame_id, shot.rgb, shot.depth, intrinsics, pose, camera.name, stamp_ns)
            frames.append(SimulatedFrame(frame, shot, true_pose))
        return SimulatedView(stamp_ns, reported, frames)

    def _tracer_at(self, base_from_flange: Transform) -> Tracer:
        """Give the scene as it is lit at one stop."""
        if not self.options.moving_light:
            return self.tracer
        tracer = copy(self.tracer)
        tracer.room_lights = lights_with_arm(self.scene, base_from_flange @ self.cell.flange_from_rig)
        return tracer

    def _seen_by(self, camera: MountedCamera, tracer: Tracer, base_from_camera: Transform) -> Tracer:
        if not (self.options.gripper and camera.on_wrist):
            return tracer
        with_fingers = Tracer(self.scene.with_bodies(fingers(base_from_camera)))
        with_fingers.room_lights = tracer.room_lights  # they cast no shadow
        return with_fingers
