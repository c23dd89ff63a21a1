"""A calibration as text."""

from collections.abc import Iterator, Mapping

import numpy as np

from bidcd.calibration.board_size import UNKNOWN_SCALE_DEVIATION, size_tolerance
from bidcd.calibration.cell_file import depth_values, pose_values
from bidcd.calibration.recording import BoardBag
from bidcd.calibration.result import Calibration, CameraCalibration, Errors
from bidcd.geometry.arrays import Transform
from bidcd.geometry.transforms import separation


def describe(calibration: Calibration, bag: BoardBag) -> str:
    start_ns = bag.bursts[0][0].depth_ns
    sections = [_residuals(name, camera, start_ns) for name, camera in calibration.cameras.items()]
    sections += [_result(name, calibration, bag) for name in calibration.cameras]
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


def _result(name: str, calibration: Calibration, bag: BoardBag) -> Iterator[str]:
    camera = calibration.cameras[name]
    mount, views = camera.parent_from_camera, camera.views
    yield f"{name}: {bag.optical_frames[name]} (z forward, x right) in {camera.parent}"
    yield f"  mount        {_pose(mount)}"
    yield f"  uncertainty  {_errors(camera.uncertainty)}"
    before = bag.settings.cameras.get(name)
    if before and before.mount.parent != camera.parent:
        yield f"  change       the cell had it on {before.mount.parent}"
    elif before:
        distance, angle = separation(before.mount.parent_from_camera, mount)
        yield f"  change       {_errors((float(distance), float(angle)))} from the cell's mount"
    if link := bag.camera_from_link(name):
        yield f"  for a URDF   {link[0]} is at {_pose(mount @ link[1])}"
    yield from _depth(camera, has_one_view=camera.parent == calibration.board_parent)
    distance, angle, corners = np.median([(*view.pose, view.reprojection_px) for view in views], axis=0)
    yield (
        f"  residuals    median of {len(views)} views ({sum(view.is_outlier for view in views)} outliers): "
        f"pose {_errors((distance, angle))}, corners {corners:.2f} px"
    )


def _depth(camera: CameraCalibration, *, has_one_view: bool) -> Iterator[str]:
    raw, corrected = np.nanmedian([(view.raw_depth, view.corrected_depth) for view in camera.views], axis=0)
    yield f"  depth        {1000 * raw:.2f} mm off the board as it reads, and {1000 * corrected:.2f} mm when corrected"
    yield f"  correction   {_listed(depth_values(camera.depth.correction))}"
    if camera.depth.held:
        yield f"  held at 0    {', '.join(camera.depth.held)}, which these views cannot determine"
    if camera.depth.held and not has_one_view:
        yield "               To fit every term, show the board near and far, and in every part of the image."


def _cell(calibration: Calibration, bag: BoardBag) -> Iterator[str]:
    yield from _board_size(calibration)
    yield _held_board(calibration) if calibration.is_eye_to_hand else _table(calibration, bag)
    for name in sorted((bag.settings.cameras.keys() | bag.cameras.keys()) - calibration.cameras.keys()):
        cause = "did not see the board move" if name in bag.cameras else "is not in this bag"
        yield f"{name} {cause}, so it stays as it was."


def _board_size(calibration: Calibration) -> Iterator[str]:
    scale, deviation = calibration.board_scale, calibration.board_scale_deviation
    is_known = deviation < UNKNOWN_SCALE_DEVIATION
    check = f"makes it {scale:.2%} ± {deviation:.2%} of" if is_known else "cannot check"
    yield f"Board: taken as {calibration.board}; the arm's motion {check} that."
    tolerance = size_tolerance(deviation)
    distance = np.median([view.distance for camera in calibration.cameras.values() for view in camera.views])
    yield (
        f"       A size that is {tolerance:.1%} off could pass, and would move a mount by "
        f"{1000 * tolerance * distance:.1f} mm."
    )


def _held_board(calibration: Calibration) -> str:
    centre = (np.round(calibration.board_centre, 4) + 0.0).tolist()
    return (
        f"Eye-to-hand: the board rode on {calibration.board_parent}, with its centre at xyz: {centre}. "
        "The table was not checked."
    )


def _table(calibration: Calibration, bag: BoardBag) -> str:
    workspace = bag.settings.workspace
    expected = f"the cell expects {workspace.focus[2]:.4f} m" if workspace else "the cell has no workspace yet"
    x, y, z = np.round(calibration.board_centre, 4) + 0.0
    return (
        f"Table: {np.degrees(calibration.board_tilt):.2f}° off level in {calibration.base_frame}, and at "
        f"z = {z:.4f} m where x = {x:.3f} and y = {y:.3f}; {expected}."
    )


def _pose(pose: Transform) -> str:
    return _listed(pose_values(pose))


def _listed(values: Mapping[str, object]) -> str:
    return ", ".join(f"{key}: {value}" for key, value in values.items())


def _errors(errors: Errors) -> str:
    return f"{1000 * errors[0]:.2f} mm and {np.degrees(errors[1]):.3f}°"
