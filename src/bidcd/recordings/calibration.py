"""Which calibration a recording is read with. A cell file's is applied whole, or refused by name."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np

from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.geometry.depth_correction import DepthCorrection
from bidcd.geometry.transforms import invert

# From a camera and a parent frame to the `parent_from_camera` that the recorded poses were made with.
RecordedMount: TypeAlias = Callable[[str, str], Transform]

SAME_MOUNT = 1e-6  # the largest difference in any element of two transforms
REMEDY = "or leave `cameras` out of the cell file to use the recording's own calibration"

log = logging.getLogger(__name__)


class UnknownMountError(BidcdError):
    """A recording does not say which mount its poses were made with, so another cannot take its place."""


def require_listed(given: Cell, cameras: Iterable[str], path: Path) -> None:
    """Raise if a cell has `cameras`, but lacks one of those that the recording at `path` has."""
    unlisted = [camera for camera in cameras if camera not in given.cameras]
    if unlisted and "cameras" in given.model_fields_set:
        raise BidcdError(
            f"{path} was recorded with {' and '.join(unlisted)}, but the cell lists "
            f"{', '.join(given.cameras) or 'no camera'}. Give each camera its recorded name, {REMEDY}."
        )


@dataclass(frozen=True)
class AppliedCalibration:
    """What is applied to a recording's stored depth and poses as they are read."""

    cell: Cell
    depth_corrections: Mapping[str, DepthCorrection]  # for every camera of the recording
    mount_changes: Mapping[str, Transform] = field(default_factory=dict)  # `recorded_from_given`, where they differ

    def overridden_by(
        self, given: Cell | None, path: Path, recorded_mount: RecordedMount | None, *, needs_poses: bool
    ) -> Self:
        """Return the calibration of the recording at `path` under a given cell.

        `recorded_mount` is None for a recording without poses. Work that needs no poses goes on where the mounts
        cannot be applied, and then keeps the recorded ones.
        """
        cell = self.cell.overridden_by(given)
        if given is None or "cameras" not in given.model_fields_set:
            return type(self)(cell, self.depth_corrections)
        self._check_cameras(given, path)
        corrections = {camera: given.depth_correction(camera) for camera in self.depth_corrections}
        try:
            changes = self._mount_changes(given, recorded_mount) if recorded_mount else {}
        except UnknownMountError as error:
            if needs_poses:
                raise BidcdError(f"The cell's mounts cannot be applied to {path}. {error}, {REMEDY}.") from None
            log.warning("%s keeps its poses and mounts, and gets only the cell's depth corrections. %s.", path, error)
            return type(self)(cell.model_copy(update={"cameras": self.cell.cameras}), corrections)
        return type(self)(cell, corrections, changes)

    def _check_cameras(self, given: Cell, path: Path) -> None:
        require_listed(given, self.depth_corrections, path)
        for camera in self.depth_corrections:
            recorded = self.cell.cameras[camera].serial if camera in self.cell.cameras else None
            serial = given.cameras[camera].serial
            if recorded and serial and serial != recorded:
                raise BidcdError(
                    f"{path} was recorded with serial {recorded} as {camera}, but in the cell {camera} is {serial}. "
                    f"Use that camera's cell file, {REMEDY}."
                )

    def _mount_changes(self, given: Cell, recorded_mount: RecordedMount) -> dict[str, Transform]:
        changes = {}
        for camera in self.depth_corrections:
            mount = given.cameras[camera].mount
            change = invert(recorded_mount(camera, mount.parent)) @ mount.parent_from_camera
            if not np.allclose(change, np.eye(4), rtol=0, atol=SAME_MOUNT):
                changes[camera] = change
        return changes
