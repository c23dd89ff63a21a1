"""The intrinsics and the depth unit of an image folder, from the files that lie beside its images."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bidcd.config.streams import CameraStreams
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.geometry.camera import Intrinsics
from bidcd.scenes.json_files import numbers_under, read_json
from bidcd.scenes.layout import CAMERAS_FILE
from bidcd.scenes.text_tables import TextTable, read_table
from bidcd.user_files import files_ending_in

JSON_NAME = re.compile(r".*(intrinsic|camera|config|traj).*", re.IGNORECASE)
TEXT_NAME = re.compile(r".*intrinsic.*|(calibration|camera)(\.txt)?", re.IGNORECASE)  # Notepad may add a second .txt
MATRIX_KEY = "intrinsic_matrix"  # in Open3D's JSON files
UNITS_PER_METRE_KEY = "depth_scale"  # likewise
MAX_UNITS_PER_METRE = 10**6  # a RealSense's finest unit is a micrometre
PARAMETER_NAMES = "fx", "fy", "cx", "cy"
SAME_MATRIX_PX = 0.01

TUM_NAME = "freiburg"
TUM_INTRINSICS = 525.0, 525.0, 319.5, 239.5  # what TUM recommends for its registered images

# How far the principal point may lie from the image's middle, as a share of its side. A matrix for another mode of the
# same camera is at least 0.12 off. One that is stated for these very images may be for a crop.
MAX_OFF_CENTRE = 0.1
MAX_STATED_OFF_CENTRE = 0.2

REMEDY = "Give --intrinsics FX FY CX CY, or streams.intrinsics in a cell file."


@dataclass(frozen=True, eq=False)
class FolderCamera:
    """A folder's camera matrix, and where it came from."""

    matrix: Array
    source: Path  # the file, or else the folder
    size: tuple[Any, Any] | None = None  # the width and height that the file states
    is_given: bool = False  # by an option or a cell file

    def intrinsics(self, width: int, height: int) -> Intrinsics:
        """Return the intrinsics for an image of this size. Raises if the matrix is plainly for another size."""
        intrinsics = Intrinsics.from_matrix(self.matrix, width, height)
        off_centre = max(abs(intrinsics.cx / width - 0.5), abs(intrinsics.cy / height - 0.5))
        max_off_centre = MAX_STATED_OFF_CENTRE if self.size or self.is_given else MAX_OFF_CENTRE
        if self.size and self.size != (width, height):
            evidence = "it states {!s:.12}×{!s:.12}".format(*self.size)
        elif off_centre >= max_off_centre:
            evidence = f"their principal point is at ({intrinsics.cx:g}, {intrinsics.cy:g})"
        else:
            return intrinsics
        raise BidcdError(
            f"The intrinsics of {self.source} are for images of another size than {width}×{height}: {evidence}. "
            f"{REMEDY}"
        )


def read_camera(folder: Path, given: CameraStreams) -> FolderCamera:
    """Find the camera matrix: the one that is given, or else a file's, or TUM's for its own sequences."""
    if given.intrinsics:
        return FolderCamera(_matrix(*given.intrinsics), folder, is_given=True)
    cameras = [camera for camera in map(_json_camera, _named_files(folder, ".json", JSON_NAME)) if camera]
    cameras += [FolderCamera(_text_matrix(file), file) for file in _named_files(folder, ".txt", TEXT_NAME)]
    if cameras:
        first, *others = cameras
        for other in others:
            if not np.allclose(other.matrix, first.matrix, atol=SAME_MATRIX_PX):
                raise BidcdError(f"{first.source} and {other.source.name} hold different intrinsics. {REMEDY}")
        return first
    if TUM_NAME in folder.resolve().name.lower():
        return FolderCamera(_matrix(*TUM_INTRINSICS), folder)
    raise BidcdError(f"{folder} has images, but no {CAMERAS_FILE}, intrinsic.json or intrinsics.txt. {REMEDY}")


def read_depth_unit(folder: Path) -> float | None:
    """Find the millimetres per depth unit, if Open3D's JSON files state them."""
    files_by_unit: dict[float, Path] = {}
    for file in _named_files(folder, ".json", JSON_NAME):
        units_per_metre = read_json(file).get(UNITS_PER_METRE_KEY)
        if units_per_metre is None:
            continue
        if not (isinstance(units_per_metre, int | float) and 1 < units_per_metre <= MAX_UNITS_PER_METRE):
            raise BidcdError(f"{file}: {UNITS_PER_METRE_KEY} must be the units per metre, such as 1000.")
        files_by_unit[float(f"{1000 / units_per_metre:.6g}")] = file  # a RealSense reports 999.99994 for 1000
    if len(files_by_unit) > 1:
        first, second, *_ = files_by_unit.values()
        raise BidcdError(f"{first} and {second.name} differ in {UNITS_PER_METRE_KEY}. Give --depth-unit-mm.")
    return next(iter(files_by_unit), None)


def _named_files(folder: Path, suffix: str, stem: re.Pattern[str]) -> list[Path]:
    return [file for file in files_ending_in(folder, (suffix,)) if stem.fullmatch(file.stem)]


def _json_camera(file: Path) -> FolderCamera | None:
    """Read Open3D's PinholeCameraIntrinsic, alone or in a trajectory. It is None if the file is about other things."""
    values = read_json(file)
    try:
        if isinstance(values.get("parameters"), list):
            values = dict(values["parameters"][0]["intrinsic"])
        if MATRIX_KEY not in values:
            return None
        matrix = numbers_under(values, MATRIX_KEY, 9).reshape(3, 3).T  # it is stored by columns
    except (LookupError, TypeError, ValueError):
        raise BidcdError(f"{file} needs an {MATRIX_KEY} of nine numbers, as Open3D writes it.") from None
    size = values.get("width"), values.get("height")
    is_size_stated = all(isinstance(side, int | float) and side > 0 for side in size)  # Open3D writes -1 for none
    return FolderCamera(matrix, file, size if is_size_stated else None)


def _text_matrix(file: Path) -> Array:
    table = read_table(file)
    rows = table.rows
    if len(rows) == 1 and rows[0].width == 9:
        return np.array(rows[0].numbers(9, "the camera matrix, by rows"), float).reshape(3, 3)
    if len(rows) == 1:
        names = _parameter_order(table)
        numbers = rows[0].numbers(len(names), " ".join(names))
        return _matrix(**{name: float(number) for name, number in zip(names, numbers, strict=True)})
    if len(rows) not in (3, 4):  # ScanNet pads the matrix to 4×4
        raise BidcdError(f"{file} must hold fx fy cx cy on one line, or the camera matrix on three.")
    matrix = np.array([row.numbers(len(rows), "a row of the camera matrix") for row in rows], float)
    return matrix[:3, :3]


def _parameter_order(table: TextTable) -> tuple[str, ...]:
    """Find the order of the four numbers on a line: that of a heading which names them, or else the usual one."""
    for heading in reversed(table.headings):
        heading = heading.replace("_", "").replace("pp", "c")  # librealsense calls cx ppx
        names = tuple(re.findall(r"\b[fc][xy]\b", heading))
        if sorted(names) == sorted(PARAMETER_NAMES):
            return names
    return PARAMETER_NAMES


def _matrix(fx: float, fy: float, cx: float, cy: float) -> Array:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
