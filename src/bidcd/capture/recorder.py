"""Storing views, a scene to a bag."""

import json
import logging
import shutil
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from bidcd.bags.writer import BagWriter, WriteMcap, write_with_rosbags
from bidcd.capture.arm import ARRIVED
from bidcd.capture.d415 import preset_for
from bidcd.capture.scene_bags import BagsFolder, SceneBag
from bidcd.capture.sensors import CapturedView, Sensors
from bidcd.capture.waiting import NotReadyError, patiently
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.messages import decoding, encoding, topics

RESERVE_BYTES = 200_000_000
BYTES_PER_PIXEL = 5  # before compression
NEW_VIEW = 0.02  # radians that some joint must have turned, in record-only mode
AT_STOP = 2 * ARRIVED  # the arm may still creep after it has arrived
BLIND = 0.2  # share of the image's middle that should have depth
LOCKING_ATTEMPTS = 2  # for one view

log = logging.getLogger(__name__)


class Cameras(Protocol):
    def simulation(self) -> dict[str, Any] | None:
        """What decides the scenes that simulated cameras show; None for real ones."""

    def begin(self, scene: SceneBag) -> None:
        """Get ready for that scene, or raise before the arm has moved."""

    def lock(self, scene: SceneBag) -> None:
        """Fix exposure, gain and white balance, now that the cameras look at the scene."""

    def lost_settings(self) -> list[str]:
        """Name the cameras that no longer have the settings of `lock`."""

    def end(self) -> None:
        """Let them adapt again."""


class Recorder:
    """Each method blocks until it is done, or raises BidcdError having lost nothing."""

    def __init__(
        self,
        sensors: Sensors,
        cameras: Cameras,
        bags_folder: BagsFolder,
        views: int | None = None,
        write_mcap: WriteMcap = write_with_rosbags,
        called_off: Callable[[], bool] = lambda: False,
    ) -> None:
        self._sensors, self._cameras, self._bags_folder, self._write_mcap = sensors, cameras, bags_folder, write_mcap
        self._cell, self._called_off = sensors.cell, called_off
        self._most_views = views or self._cell.viewpoints.count[1]
        self._camera_settings = {
            name: {"serial": camera.serial, "depth_unit_m": 0.001, "preset": preset_for(self._cell, name)}
            for name, camera in self._cell.cameras.items()
        }
        self._claim = bags_folder.claim()
        self._last_stop: Array | None = None
        self._is_locked = False
        self.scene: SceneBag | None = None
        self.views = 0

    def open(self, resume: bool) -> SceneBag | None:
        """Check the sensors, and open a new scene or the unfinished one. Returns None if there is none to resume."""
        scene = self._bags_folder.unfinished if resume else None
        self._check_space(self._most_views - (scene.views if scene else 0))
        self._sensors.look(self._called_off)
        if resume and scene is None:
            return None
        setup = self._setup()
        if scene and scene.setup != setup:
            changed = " and ".join(key for key in setup if setup[key] != scene.setup.get(key))
            log.warning("%s is unfinished, but cannot be resumed with other %s settings.", scene.path, changed)
            return None
        scene = scene or self._bags_folder.new_scene(setup)
        for leftover in scene.path.glob(".partial-*"):
            shutil.rmtree(leftover)
        self._cameras.begin(scene)
        self.scene, self.views, self._is_locked = scene, scene.views, False
        return scene

    def store(self) -> None:
        """Take a view and store it. When this returns, it is on the disk."""
        scene = self._open_scene()
        self._check_space(1)
        view = self._take_view(scene)
        _check_is_next_stop(scene, view)
        settings = encoding.text_message(topics.CAMERA_SETTINGS, view.start_ns, json.dumps(self._camera_settings))
        bag = BagWriter(scene.path, self._write_mcap)
        try:
            bag.append([encoding.cell_message(self._cell, view.start_ns), settings, *view.messages])
        except OSError as error:
            raise BidcdError(f"View {len(bag) + 1} could not be written to {scene.path}: {error.strerror}.") from None
        self.views, self._last_stop = len(bag), view.positions
        log.info("Stored view %d of %s.", self.views, scene.path.name)
        _warn_if_blind(view)

    def finish(self) -> None:
        scene = self._open_scene()
        if not self.views:
            raise BidcdError(f"{scene.path.name} has no views yet.")
        scene.finish()
        self.scene = None
        log.info("Finished %s, with %d views.", scene.path, self.views)
        self._cameras.end()

    def store_if_moved(self) -> None:
        """For record-only mode: store a view if the arm has come to rest somewhere new."""
        stop = patiently(self._sensors.arm.positions, self._cell.recording.timeout, self._called_off)
        if self._last_stop is None or self._last_stop.shape != stop.shape:
            self._last_stop = stop
        if np.abs(stop - self._last_stop).max() < NEW_VIEW:
            return
        try:
            self._sensors.arm.rested_ns(self._cell.recording.settle)
        except NotReadyError:
            return
        if self.scene is None:
            self.open(resume=False)
        self.store()

    def close(self) -> None:
        self._claim.close()

    def _open_scene(self) -> SceneBag:
        if self.scene is None:
            raise BidcdError("The recorder has no scene open.")
        return self.scene

    def _take_view(self, scene: SceneBag) -> CapturedView:
        """Take a view with the scene's colour settings. They are checked afterwards, so they held all through it."""
        for _ in range(LOCKING_ATTEMPTS):
            if not self._is_locked:
                self._cameras.lock(scene)
                self._is_locked = True
            view = self._sensors.look(self._called_off)
            lost = " and ".join(self._cameras.lost_settings())
            if not lost:
                return view
            self._is_locked = False
            log.warning("Camera %s has lost its colour settings, as when it reconnects. The view is dropped.", lost)
        raise BidcdError(
            f"Camera {lost} keeps losing its exposure, gain or white balance. "
            "Check its cable, and that no other node sets its parameters."
        )

    def _setup(self) -> dict[str, Any]:
        recording = self._cell.recording
        # A scene from a release without this key must still match.
        gain = recording.model_dump(include={"gain"}, exclude_none=True)
        return {
            "camera": {name: camera.model_dump(mode="json") for name, camera in self._cell.cameras.items()},
            "image": recording.model_dump(include={"width", "exposure", "white_balance"}) | gain,
            "base_frame": self._cell.base_frame,
            "simulation": self._cameras.simulation(),
        }

    def _check_space(self, views: int) -> None:
        recording = self._cell.recording
        view_bytes = BYTES_PER_PIXEL * recording.width * recording.height * recording.burst * len(self._cell.cameras)
        needed, free = max(views, 1) * view_bytes + RESERVE_BYTES, shutil.disk_usage(self._bags_folder.path).free
        if free < needed:
            raise BidcdError(
                f"The disk is too full: {self._bags_folder.path} has {free / 1e6:.0f} MB free, "
                f"and needs {needed / 1e6:.0f} MB to go on."
            )


def _check_is_next_stop(scene: SceneBag, view: CapturedView) -> None:
    """Refuse a view that is not of the tour's next stop, since a tour is resumed by counting its views."""
    if (tour := scene.load_tour()) is None:
        return
    index = scene.views
    if index >= len(tour):
        raise BidcdError(f"{scene.path.name} already has all {len(tour)} views of its tour.")
    if view.positions.shape != tour[index].shape or np.abs(view.positions - tour[index]).max() > AT_STOP:
        raise BidcdError(
            f"View {index + 1} was not stored, because the arm is not at that stop of the tour. "
            "If something has moved it, stand clear before you carry on."
        )


def _warn_if_blind(view: CapturedView) -> None:
    for camera in view.bursts:
        depth = decoding.decode_depth(view.depth(camera).decoded())
        height, width = depth.shape
        if (share := np.mean(depth[height // 3 : -height // 3, width // 3 : -width // 3] > 0)) < BLIND:
            log.warning(
                "%s has depth on only %.0f%% of the image's middle. `bidcd doctor` checks its range and preset.",
                camera,
                100 * share,
            )
