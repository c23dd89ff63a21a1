"""The intrinsics and the depth unit of an image folder, from the files that lie beside its images."""

from pathlib import Path

import numpy as np

from bidcd.config.streams import CameraStreams
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.scenes.json_files import read_json
from bidcd.scenes.layout import CAMERAS_FILE
from bidcd.scenes.text_tables import read_table

MATRIX_KEY, UNITS_PER_METRE_KEY = "intrinsic_matrix", "depth_scale"  # in Open3D's JSON files
MATRIX_FILES = "*intrinsic*.txt", "calibration.txt", "camera.txt"
TUM_NAME = "freiburg"
TUM_INTRINSICS = 525.0, 525.0, 319.5, 239.5  # what TUM recommends for its registered images


def read_camera_matrix(folder: Path, given: CameraStreams) -> Array:
    """Find the 3×3 camera matrix: the one that is given, or else a file's, or TUM's for its own sequences."""
    if given.intrinsics:
        return _matrix(*given.intrinsics)
    found = {file: _json_matrix(file) for file in _json_files(folder)}
    found |= {file: _text_matrix(file) for pattern in MATRIX_FILES for file in sorted(folder.glob(pattern))}
    matrices = {file: matrix for file, matrix in found.items() if matrix is not None}
    remedy = "Give --intrinsics FX FY CX CY, or streams.intrinsics in a cell file."
    if matrices:
        (first, matrix), *others = matrices.items()
        if rival := next((file for file, other in others if not np.allclose(other, matrix, atol=0.01)), None):
            raise BidcdError(f"{first} and {rival.name} hold different intrinsics. {remedy}")
        return matrix
    if TUM_NAME in folder.resolve().name:
        return _matrix(*TUM_INTRINSICS)
    raise BidcdError(f"{folder} has images, but no {CAMERAS_FILE}, intrinsic.json or intrinsics.txt. {remedy}")


def read_depth_unit(folder: Path) -> float | None:
    """Find the millimetres per depth unit, if one of Open3D's JSON files states them."""
    for file in _json_files(folder):
        if (units_per_metre := read_json(file).get(UNITS_PER_METRE_KEY)) is not None:
            if not (isinstance(units_per_metre, int | float) and 1 < units_per_metre < np.inf):
                raise BidcdError(f"{file}: {UNITS_PER_METRE_KEY} must be the units per metre, such as 1000.")
            return round(1000 / units_per_metre, 6)
    return None


def _json_files(folder: Path) -> list[Path]:
    words = "intrinsic", "camera", "config", "traj"
    return [file for file in sorted(folder.glob("[!.]*.json")) if any(word in file.stem.lower() for word in words)]


def _json_matrix(file: Path) -> Array | None:
    """Read Open3D's PinholeCameraIntrinsic, alone or in a trajectory. It holds the matrix by columns."""
    values = read_json(file)
    try:
        values = values["parameters"][0]["intrinsic"] if isinstance(values.get("parameters"), list) else values
        return np.array(values[MATRIX_KEY], float).reshape(3, 3).T if MATRIX_KEY in values else None
    except (LookupError, TypeError, ValueError):
        raise BidcdError(f"{file} needs an {MATRIX_KEY} of nine numbers, as Open3D writes it.") from None


def _text_matrix(file: Path) -> Array:
    rows = read_table(file).rows
    if len(rows) == 1:
        return _matrix(*map(float, rows[0].numbers(4, "fx fy cx cy")))
    if len(rows) != 3:
        raise BidcdError(f"{file} must hold fx fy cx cy on one line, or the camera matrix on three.")
    return np.array([row.numbers(3, "a row of the camera matrix") for row in rows], float)


def _matrix(fx: float, fy: float, cx: float, cy: float) -> Array:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
