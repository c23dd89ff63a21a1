"""A seeded scene, recorded from the cell's viewpoints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bidcd.config.cell import Cell, default_cell
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import from_rpy, invert
from bidcd.parallel import parallel_map
from bidcd.sim.d415 import Shot
from bidcd.sim.parts import built_in_part, own_part
from bidcd.sim.rig import MountedCamera, fingers, with_kinematic_error
from bidcd.sim.scene import Layout, random_scene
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
    depth_scale_error: float = 0.0

    def __post_init__(self) -> None:
        if self.background not in (None, *BACKGROUNDS):
            raise BidcdError(f"Unknown background '{self.background}'. Choose one of: {', '.join(BACKGROUNDS)}.")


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
    """Iterating renders the views. The same seed gives the same images, however many cores do it."""

    def __init__(self, seed: int, options: SimOptions | None = None) -> None:
        self.seed, self.options = seed, options or SimOptions()
        self.cell = cell = self.options.cell
        if not (cell.workspace and cell.cameras and cell.base_frame):
            raise BidcdError("To simulate a cell, its file must give base_frame, workspace and cameras.")
        if len({camera.mount.parent for camera in cell.wrist_cameras.values()}) > 1:
            raise BidcdError("Each camera's mount.parent must be base_frame or the one flange that the others use.")
        self.base_frame = cell.base_frame
        rng = np.random.default_rng(seed)
        catalogue = [own_part(path) for path in self.options.meshes] or [built_in_part]
        self.scene = random_scene(rng, cell.workspace, self.options.layout, self.options.background, catalogue)
        self.cameras = MountedCamera.all_of(cell, rng, self.options.width, self.options.depth_scale_error)
        count = self.options.views or (cell.viewpoints.draw_count(rng) if cell.wrist_cameras else 1)
        self.flange_poses = [
            base_from_rig @ from_rpy((0, 0, 0), (0, 0, rng.uniform(-np.pi, np.pi))) @ invert(cell.flange_from_rig)
            for base_from_rig in cell.viewpoints.draw(self.scene.focus, count, rng)
        ]
        self.tracer = Tracer(self.scene)

    def __len__(self) -> int:
        return len(self.flange_poses)

    def __iter__(self) -> Iterator[SimulatedView]:
        return parallel_map(self.view, range(len(self)))

    def view(self, stop: int) -> SimulatedView:
        rng = np.random.default_rng([self.seed, 1, stop])
        stamp_ns, reported = START_NS + stop * STOP_INTERVAL_NS, self.flange_poses[stop]
        actual = with_kinematic_error(reported, rng)
        frames = []
        for frame_id, camera in enumerate(self.cameras, start=stop * len(self.cameras)):
            true_pose = camera.true_pose(actual)
            shot = camera.sensor.shoot(self._tracer_for(camera, true_pose), true_pose, rng)
            intrinsics, pose = camera.sensor.colour, camera.reported_pose(reported)
            frame = Frame(frame_id, shot.rgb, shot.depth, intrinsics, pose, camera.name, stamp_ns)
            frames.append(SimulatedFrame(frame, shot, true_pose))
        return SimulatedView(stamp_ns, reported, frames)

    def _tracer_for(self, camera: MountedCamera, base_from_camera: Transform) -> Tracer:
        if not (self.options.gripper and camera.on_wrist):
            return self.tracer
        tracer = Tracer(self.scene.with_bodies(fingers(base_from_camera)))
        tracer.room_lights = self.tracer.room_lights  # the arm casts no shadow, so neither do its fingers
        return tracer
