"""Putting a calibration into a cell file, and leaving the rest of the file as its owner wrote it."""

import shutil
import warnings
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml.reader import Reader
from scipy.spatial.transform import Rotation

from bidcd.atomic import move_durably, scratch_beside, write_atomically
from bidcd.calibration.result import Calibration
from bidcd.calibration.yaml_edit import edit_yaml
from bidcd.config.cell import DEPTH_TERMS_VERSION, FORMAT_VERSION, STREAMS_VERSION, Cell
from bidcd.config.depth_terms import DepthTerms
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.depth_correction import DepthCorrection


def rounded(values: Array, decimals: int) -> list[float]:
    """Round a vector for people to read."""
    return list((np.round(values, decimals) + 0.0).tolist())  # adding zero turns -0.0 into 0.0


def pose_values(pose: Transform) -> dict[str, list[float]]:
    """Give a pose as a mount's `xyz` in metres and `rpy_deg`, to 0.01 mm and 0.001°."""
    with warnings.catch_warnings(action="ignore"):  # at a pitch of 90°, any of the equivalent angles will do
        angles = Rotation.from_matrix(pose[:3, :3]).as_euler("xyz", degrees=True)
    return {"xyz": rounded(pose[:3, 3], 5), "rpy_deg": rounded(angles, 3)}


def depth_values(correction: DepthCorrection) -> dict[str, Any]:
    """Give a correction as the value of a camera's `depth_correction`."""
    return DepthTerms.of(correction).model_dump(mode="json")


def calibrated_values(cell: Cell, calibration: Calibration) -> dict[str, Any]:
    """Return the cell's `version`, `base_frame` and `cameras`, with the calibration in them."""
    cameras: Any = cell.to_values().get("cameras", {})
    for name, camera in calibration.cameras.items():
        cameras[name] = cameras.get(name, {}) | {
            "mount": {"parent": camera.parent, **pose_values(camera.parent_from_camera)},
            "depth_correction": depth_values(camera.depth.correction),
            "calibrated": True,
        }
    return {"version": DEPTH_TERMS_VERSION, "base_frame": calibration.base_frame, "cameras": cameras}


def with_values(content: bytes, values: dict[str, Any], source: object) -> bytes:
    """Change these top-level values in a cell file, keeping its encoding and layout. `source` names it in errors."""
    old = Cell.from_yaml(content, source).to_values()
    new = old | values
    if old["version"] in (STREAMS_VERSION, FORMAT_VERSION):  # its other keys need that version
        new["version"] = old["version"]
    in_file = old | {"version": None}  # `old` has the least version that would do, which may not be the file's
    encoding = str(Reader(content).encoding)
    updated = edit_yaml(content.decode(encoding), in_file, new).encode(encoding)
    with suppress(BidcdError):
        if Cell.from_yaml(updated, source).to_values() == new:
            return updated
    raise BidcdError(
        f"{source} cannot take the calibration without other settings changing too. "
        "Write out the YAML aliases (*name) that its cameras share, and run this again."
    )


def save_with_backup(path: Path, content: bytes) -> Path | None:
    """Write a file, and keep any that it replaces as a numbered backup. Returns the backup's path."""
    path = path.resolve()  # a link stays a link
    if not path.exists():
        write_atomically(path, content)
        return None
    if path.read_bytes() == content:
        return None
    backups = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    backup = next(backup for backup in backups if not backup.exists())
    with scratch_beside(path) as scratch:
        copy = Path(shutil.copy2(path, scratch))
        move_durably(copy, backup)
        staged = Path(shutil.copy(path, scratch))  # for its permissions
        staged.write_bytes(content)
        move_durably(staged, path)
    return backup
