"""A calibration as text."""

from collections.abc import Iterator, Mapping

import numpy as np

from bidcd.calibration.cell_file import depth_values, pose_values
from bidcd.calibration.checks import UNKNOWN_SCALE_DEVIATION
from bidcd.calibration.recording import BoardBag
from bidcd.calibration.result import Calibration, CameraCalibration, Errors
from bidcd.geometry.arrays import Transform
from bidcd.geometry.transforms import separation


def describe(calibration: Calibration, bag: BoardBag) -> str:
    start_ns = bag.bursts[0][0].depth_ns
    sections = [_residuals(name, camera, start_ns) for name, camera in calibration.cameras.items()]
    sections += [_result(name, camera, bag) for name, camera in calibration.cameras.items()]
    return "\n\n".join("\n".join(lines) for lines in [*sections, _cell(calibration, bag)])


def _residuals(name: str, camera: CameraCalibration, start_ns: int) -> Iterator[str]:
    yield f"Residuals of {name}"
    yield "  time s   pose mm   pose °   corners px   depth mm"
    for view in camera.views:
        distance, angle = view.pose
        depth = "none" if np.isnan(view.corrected_depth) else f"{1000 * view.corrected_depth:.2f}"
        yield (
            f"{(view.stamp_ns - start_ns) / 1e9:8.1f}{1000 * distance:10.2f}{np.degrees(angle):9.3f}"
            f"{view.reprojection_px:13.2f}{depth:>11}{'   outlier' if view.is_outlier else ''}"
        )


def _result(name: str, camera: CameraCalibration, bag: BoardBag) -> Iterator[str]:
    mount, views = camera.parent_from_camera, camera.views
    yield f"{name}: {bag.optical_frames[name]} (z forward, x right) in {camera.parent}"
    yield f"  mount        {_pose(mount)}"
    yield f"  uncertainty  {_errors(camera.uncertainty)}"
    if before := bag.settings.cameras.get(name):
        distance, angle = separation(before.mount.parent_from_camera, mount)
        yield f"  change       {_errors((float(distance), float(angle)))} from the cell's mount"
    if link := bag.camera_from_link(name):
        yield f"  for a URDF   {link[0]} is at {_pose(mount @ link[1])}"
    yield from _depth(camera, is_fixed=camera.parent == bag.base_frame)
    distance, angle, corners = np.median([(*view.pose, view.reprojection_px) for view in views], axis=0)
    yield (
        f"  residuals    median of {len(views)} views ({sum(view.is_outlier for view in views)} outliers): "
        f"pose {_errors((distance, angle))}, corners {corners:.2f} px"
    )


def _depth(camera: CameraCalibration, *, is_fixed: bool) -> Iterator[str]:
    raw, corrected = np.nanmedian([(view.raw_depth, view.corrected_depth) for view in camera.views], axis=0)
    yield f"  depth        {1000 * raw:.2f} mm off the board as it reads, and {1000 * corrected:.2f} mm when corrected"
    yield f"  correction   {_listed(depth_values(camera.depth.correction))}"
    if camera.depth.held:
        yield f"  held at 0    {', '.join(camera.depth.held)}, which these views cannot determine"
    if camera.depth.held and not is_fixed:
        yield "               To fit every term, show the board near and far, and in every part of the image."


def _cell(calibration: Calibration, bag: BoardBag) -> Iterator[str]:
    scale, deviation = calibration.board_scale, calibration.board_scale_deviation
    check = f"makes it {scale:.2%} ± {deviation:.2%} of" if deviation < UNKNOWN_SCALE_DEVIATION else "cannot check"
    yield f"Board: taken as {calibration.board}; the arm's motion {check} that."
    workspace = bag.settings.workspace
    expected = f"the cell expects {workspace.focus[2]:.4f} m" if workspace else "the cell has no workspace yet"
    x, y, z = np.round(calibration.board_centre, 4) + 0.0
    yield (
        f"Table: {np.degrees(calibration.board_tilt):.2f}° off level in {calibration.base_frame}, and at "
        f"z = {z:.4f} m where x = {x:.3f} and y = {y:.3f}; {expected}."
    )
    for name in sorted(bag.settings.cameras.keys() - calibration.cameras.keys()):
        yield f"{name} is not in this bag, so it stays as it was."


def _pose(pose: Transform) -> str:
    return _listed(pose_values(pose))


def _listed(values: Mapping[str, object]) -> str:
    return ", ".join(f"{key}: {value}" for key, value in values.items())


def _errors(errors: Errors) -> str:
    return f"{1000 * errors[0]:.2f} mm and {np.degrees(errors[1]):.3f}°"
