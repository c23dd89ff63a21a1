"""A calibration as text."""

from collections.abc import Iterator, Mapping

import numpy as np

from bidcd.calibration.board_bag import BoardBag
from bidcd.calibration.board_size import UNKNOWN_SCALE_DEVIATION, size_tolerance
from bidcd.calibration.cell_file import depth_values, pose_values, rounded
from bidcd.calibration.pose_errors import Separation
from bidcd.calibration.result import Calibration, CameraCalibration
from bidcd.geometry.arrays import Transform
from bidcd.geometry.transforms import separation


def format_report(calibration: Calibration, bag: BoardBag) -> str:
    """Write the report that `bidcd calibrate` prints."""
    start_ns = bag.bursts[0][0].depth_ns
    sections = [_residual_table(name, camera, start_ns) for name, camera in calibration.cameras.items()]
    sections += [_camera_summary(name, calibration, bag) for name in calibration.cameras]
    sections.append(_cell_summary(calibration, bag))
    return "\n\n".join("\n".join(lines) for lines in sections)


def _residual_table(name: str, camera: CameraCalibration, start_ns: int) -> Iterator[str]:
    yield f"Residuals of {name}"
    yield "  time s   pose mm   pose °   corners px   depth mm"
    for view in camera.views:
        seconds = (view.stamp_ns - start_ns) / 1e9
        distance, angle = view.pose_error
        depth = "none" if np.isnan(view.corrected_depth_error) else f"{1000 * view.corrected_depth_error:.2f}"
        remark = "   outlier" if view.is_outlier else ""
        yield (
            f"{seconds:8.1f}{1000 * distance:10.2f}{np.degrees(angle):9.3f}"
            f"{view.reprojection_px:13.2f}{depth:>11}{remark}"
        )


def _camera_summary(name: str, calibration: Calibration, bag: BoardBag) -> Iterator[str]:
    camera = calibration.cameras[name]
    mount, views = camera.parent_from_camera, camera.views
    yield f"{name}: {bag.optical_frames[name]} (z forward, x right) in {camera.parent}"
    yield f"  mount        {_format_pose(mount)}"
    yield f"  uncertainty  {_format_separation(camera.uncertainty)}"
    before = bag.settings.cameras.get(name)
    if before and before.mount.parent != camera.parent:
        yield f"  change       the cell had it on {before.mount.parent}"
    elif before:
        change = Separation(*map(float, separation(before.mount.parent_from_camera, mount)))
        yield f"  change       {_format_separation(change)} from the cell's mount"
    if driver_link := bag.driver_link(name):
        link, camera_from_link = driver_link
        yield f"  for a URDF   {link} is at {_format_pose(mount @ camera_from_link)}"
    yield from _depth_summary(camera, has_one_view=camera.parent == calibration.board_parent)
    outliers = sum(view.is_outlier for view in views)
    pose_error = Separation(*np.median([view.pose_error for view in views], axis=0))
    reprojection_px = np.median([view.reprojection_px for view in views])
    yield (
        f"  residuals    median of {len(views)} views ({outliers} outliers): "
        f"pose {_format_separation(pose_error)}, corners {reprojection_px:.2f} px"
    )


def _depth_summary(camera: CameraCalibration, *, has_one_view: bool) -> Iterator[str]:
    raw = np.nanmedian([view.raw_depth_error for view in camera.views])
    corrected = np.nanmedian([view.corrected_depth_error for view in camera.views])
    yield f"  depth        {1000 * raw:.2f} mm off the board as it reads, and {1000 * corrected:.2f} mm when corrected"
    yield f"  correction   {_format_values(depth_values(camera.depth.correction))}"
    if camera.depth.unobservable:
        yield f"  held at 0    {', '.join(camera.depth.unobservable)}, which these views cannot determine"
    if camera.depth.unobservable and not has_one_view:
        yield "               To fit every term, show the board near and far, and in every part of the image."


def _cell_summary(calibration: Calibration, bag: BoardBag) -> Iterator[str]:
    yield from _board_size(calibration)
    yield _held_board(calibration) if calibration.is_eye_to_hand else _table(calibration, bag)
    all_cameras = bag.settings.cameras.keys() | bag.cameras.keys()
    for name in sorted(all_cameras - calibration.cameras.keys()):
        cause = "did not see the board move" if name in bag.cameras else "is not in this bag"
        yield f"{name} {cause}, so it stays as it was."


def _board_size(calibration: Calibration) -> Iterator[str]:
    scale, deviation = calibration.board_scale, calibration.board_scale_deviation
    is_known = deviation < UNKNOWN_SCALE_DEVIATION
    check = f"makes it {scale:.2%} ± {deviation:.2%} of" if is_known else "cannot check"
    yield f"Board: taken as {calibration.board}; the arm's motion {check} that."
    tolerance = size_tolerance(deviation)
    distance = np.median([view.board_distance for camera in calibration.cameras.values() for view in camera.views])
    yield (
        f"       A size that is {tolerance:.1%} off could pass, and would move a mount by "
        f"{1000 * tolerance * distance:.1f} mm."
    )


def _held_board(calibration: Calibration) -> str:
    centre = rounded(calibration.board_centre, 4)
    return (
        f"Eye-to-hand: the board rode on {calibration.board_parent}, with its centre at xyz: {centre}. "
        "The table was not checked."
    )


def _table(calibration: Calibration, bag: BoardBag) -> str:
    workspace = bag.settings.workspace
    expected = f"the cell expects {workspace.focus[2]:.4f} m" if workspace else "the cell has no workspace yet"
    x, y, z = rounded(calibration.board_centre, 4)
    return (
        f"Table: {np.degrees(calibration.board_tilt):.2f}° off level in {calibration.base_frame}, and at "
        f"z = {z:.4f} m where x = {x:.3f} and y = {y:.3f}; {expected}."
    )


def _format_pose(pose: Transform) -> str:
    return _format_values(pose_values(pose))


def _format_values(values: Mapping[str, object]) -> str:
    return ", ".join(f"{key}: {value}" for key, value in values.items())


def _format_separation(error: Separation) -> str:
    return f"{1000 * error.distance:.2f} mm and {np.degrees(error.angle):.3f}°"
