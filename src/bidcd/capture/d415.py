"""What a D415 can measure, and how its driver is set up for it."""

import json
import logging
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from bidcd.capture.metering import ColourSettings
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.transforms import invert
from bidcd.scenes.json_files import read_json

SHIPPED_PRESET = Path(__file__).with_name("d415.json")
FULL_WIDTH = 1280
FOCAL_PX = 941.0  # of the depth imager, at full width
BASELINE = 0.055
SEARCH_PX = 126
MAX_SHIFT = 512
HEADROOM = 0.03  # of depth, for parts that rise from the table
SHIFT_KEYS = ("param-disparityshift", "aux-param-disparityshift")
UNIT_KEYS = ("param-depthunits", "param-zunits")
WHITE_BALANCE_STEP = 10  # kelvin; the driver refuses a value in between

ParameterValues: TypeAlias = dict[str, bool | int | float]

log = logging.getLogger(__name__)


def shift_at(width: int, shift: int) -> int:
    """Scale a cell's disparity shift, which is for the full width, so that it keeps its far limit."""
    return shift * width // FULL_WIDTH


def usable_range(width: int, shift: int) -> tuple[float, float]:
    """The nearest and farthest depth that the matcher can find."""
    product = BASELINE * FOCAL_PX * width / FULL_WIDTH
    shift = shift_at(width, shift)
    return product / (shift + SEARCH_PX), product / shift if shift else float("inf")


def check_depth_range(cell: Cell) -> None:
    """Raise unless every viewpoint puts the middle of the table within the range of every wrist camera."""
    width, focus = cell.recording.width, np.array([[0, 0, distance, 1] for distance in cell.viewpoints.distance])
    for name, camera in cell.wrist_cameras.items():
        nearest, farthest = focus @ (invert(camera.mount.parent_from_camera) @ cell.flange_from_rig)[2]
        ranges = {shift: usable_range(width, shift) for shift in range(MAX_SHIFT + 1)}
        fit = [shift for shift, (near, far) in ranges.items() if near <= nearest - HEADROOM and farthest <= far]
        if camera.disparity_shift not in fit:
            near, far = ranges[camera.disparity_shift]
            remedy = f"Set its disparity_shift between {fit[0]} and {fit[-1]}, or change" if fit else "Change"
            raise BidcdError(
                f"{name} measures {near:.2f}–{far:.2f} m at disparity shift {camera.disparity_shift}, but the "
                f"viewpoints need {nearest - HEADROOM:.2f}–{farthest:.2f} m. {remedy} viewpoints.distance."
            )


def preset_for(cell: Cell, camera: str) -> dict[str, Any]:
    """The cell's preset or ours, with that camera's disparity shift."""
    path = Path(cell.recording.preset or SHIPPED_PRESET)
    preset = read_json(path)
    parameters = preset.get("parameters", preset)
    if any(str(parameters.get(key, 1000)) != "1000" for key in UNIT_KEYS):
        log.warning("%s sets a depth unit, which the driver ignores. For finer depth, set recording.burst.", path)
    for key in (*UNIT_KEYS, *SHIFT_KEYS):
        parameters.pop(key, None)
    parameters[SHIFT_KEYS[0]] = str(shift_at(cell.recording.width, cell.cameras[camera].disparity_shift))
    return preset


def driver_parameters(cell: Cell, camera: str, folder: Path) -> dict[str, Any]:
    """Return the parameters of realsense2_camera_node for one camera, and write its preset into `folder`."""
    serials = [other.serial for other in cell.cameras.values()]
    serial, recording = cell.cameras[camera].serial, cell.recording
    if serial is None or serials.count(serial) > 1:
        raise BidcdError(f"cameras.{camera} needs a serial of its own. `rs-enumerate-devices -s` lists them.")
    preset = folder / f"{camera}.json"
    preset.write_text(json.dumps(preset_for(cell, camera)))
    profile = f"{recording.width}x{recording.height}x{recording.fps}"
    return {
        "camera_name": camera,
        "serial_no": f"_{serial}",  # digits alone would be read as a number
        "json_file_path": str(preset),
        "rgb_camera.color_profile": profile,
        "depth_module.depth_profile": profile,
        "align_depth.enable": True,
        "enable_sync": True,
        "enable_infra": False,
        "enable_infra1": False,
        "enable_infra2": False,
        "initial_reset": True,
    }


def colour_parameters(settings: ColourSettings | None) -> ParameterValues:
    """Return the driver parameters that hold these colour settings, or without any that switch the automatics on."""
    values: ParameterValues = dict.fromkeys(("enable_auto_exposure", "enable_auto_white_balance"), settings is None)
    if settings:
        # These come last, as switching auto exposure off may write the default exposure.
        kelvin = float(WHITE_BALANCE_STEP * round(settings.white_balance / WHITE_BALANCE_STEP))
        values |= {"gain": settings.gain, "exposure": settings.exposure, "white_balance": kelvin}
    return {f"rgb_camera.{name}": value for name, value in values.items()}
