"""From sightings of the board to each camera's mount and depth correction."""

from collections.abc import Mapping, Sequence

import numpy as np

from bidcd.calibration import checks
from bidcd.calibration.arrangement import board_moves, fit_arrangement
from bidcd.calibration.board import Board
from bidcd.calibration.board_size import check_board_size
from bidcd.calibration.depth_fit import fit_depth
from bidcd.calibration.hand_eye import Arrangement, HandEye, Stop, carry_covariance, distance_and_angle, fit_hand_eye
from bidcd.calibration.result import Calibration, CameraCalibration, ViewResidual
from bidcd.calibration.sighting import POSE_ERROR_FACTOR, Sighting
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Mask, Transform
from bidcd.geometry.depth_correction import NO_CORRECTION
from bidcd.geometry.transforms import from_vector, invert, separation, to_vector

SAME_POSE = (0.002, np.radians(0.5))


def solve(
    sightings: Sequence[Sighting],
    parents: Mapping[str, str | None],
    base_frame: str,
    measured: Board | None = None,
    nominal: Board | None = None,
    flange: str = "flange",
) -> Calibration:
    """Calibrate the cameras that `parents` names, from sightings that have the poses of `flange`.

    `parents` has each camera's parent by the cell, or None, and counts only where the sightings leave it open.
    `measured` is the board, if its size was measured. Otherwise it is `nominal`, or bidcd's own.
    """
    board = measured or nominal or Board()
    stops = _stops(sightings)
    views = {name: [stop[name] for stop in stops if name in stop] for name in sorted(parents)}
    # Those in whose images the board moves.
    toured = [name for name, own in views.items() if board_moves(own)]
    checks.check_tour(views, toured)
    stops = [stop for stop in stops if not stop.keys().isdisjoint(toured)]

    # First with the board's size left open, so that a wrong print is not mistaken for another fault.
    sized = fit_arrangement(stops, toured, _expected([parents[name] for name in toured], base_frame))
    for index, name in enumerate(toured):
        seen = [name in stop for stop in stops]
        checks.check_agreement(name, distance_and_angle(sized.residuals[seen, index]), sized.is_outlier[seen])
    check_board_size(sized, board, sightings, was_measured=measured is not None)

    fit, cameras = fit_hand_eye(stops, toured, sized.arrangement), {}
    is_eye_in_hand = fit.arrangement is Arrangement.EYE_IN_HAND
    for name, own in views.items():
        is_listed_as_fixed = parents[name] == base_frame
        if name in toured:
            parent = flange if is_eye_in_hand else base_frame
            cameras[name] = _toured_camera(name, parent, toured.index(name), stops, fit)
        elif is_eye_in_hand:
            if not is_listed_as_fixed:
                checks.check_poses(name, own)  # only a full tour shows that the camera took no part in it
            cameras[name] = _still_camera(name, base_frame, [one for one in sightings if one.camera == name], fit)
        elif is_listed_as_fixed:
            checks.check_tour({name: own}, [])
    board_parent = base_frame if is_eye_in_hand else flange
    return Calibration(
        base_frame, cameras, board, board_parent, fit.parent_from_board, sized.scale, sized.scale_deviation
    )


def _expected(parents: Sequence[str | None], base_frame: str) -> Arrangement | None:
    """Say which arrangement the cell gives these cameras, if it gives just one."""
    listed = {Arrangement.EYE_TO_HAND if one == base_frame else Arrangement.EYE_IN_HAND for one in parents if one}
    return listed.pop() if len(listed) == 1 else None


def _stops(sightings: Sequence[Sighting]) -> list[Stop]:
    """One per pose of the arm. An arm repeats its error when it repeats a pose, so a second visit adds nothing."""
    stops: list[Stop] = []
    poses = np.array([sighting.base_from_flange for sighting in sightings])
    firsts: list[int] = []
    for index, sighting in enumerate(sightings):
        distance, angle = separation(poses[[*firsts, index]], poses[index])
        match = int(np.argmax((distance <= SAME_POSE[0]) & (angle <= SAME_POSE[1])))
        if match == len(stops):
            firsts.append(index)
            stops.append({})
        stops[match][sighting.camera] = sighting  # the last is the most settled
    return stops


def _toured_camera(name: str, parent: str, index: int, stops: Sequence[Stop], fit: HandEye) -> CameraCalibration:
    seen = [name in stop for stop in stops]
    sightings = [stop[name] for stop in stops if name in stop]
    mount, covariance = fit.parent_from_camera[index], fit.pose_covariance(index + 1)
    residuals, is_outlier = fit.residuals[seen, index], fit.is_outlier[seen]
    is_fixed = fit.arrangement is Arrangement.EYE_TO_HAND
    return _camera(parent, mount, covariance, sightings, residuals, is_outlier, is_fixed=is_fixed, has_one_view=False)


def _still_camera(name: str, parent: str, sightings: Sequence[Sighting], fit: HandEye) -> CameraCalibration:
    """Place a fixed camera by the board on the table, which the cameras on the arm have placed."""
    if not sightings:
        raise BidcdError(f"{name} never saw the board. Lay it where this camera and those on the arm all see it.")
    poses = fit.parent_from_board @ invert(np.array([sighting.camera_from_board for sighting in sightings]))
    mount = poses[0] @ from_vector(np.median(to_vector(invert(poses[0]) @ poses), axis=0))
    residuals, is_outlier = to_vector(invert(mount) @ poses), np.zeros(len(poses), bool)
    checks.check_agreement(name, distance_and_angle(residuals), is_outlier)
    covariance = carry_covariance(invert(mount) @ fit.parent_from_board, fit.pose_covariance(0))
    # An image's error repeats in every image of a fixed camera, so it does not average out.
    covariance += POSE_ERROR_FACTOR**2 * np.median([sighting.covariance for sighting in sightings], axis=0)
    return _camera(parent, mount, covariance, sightings, residuals, is_outlier, is_fixed=True, has_one_view=True)


def _camera(
    parent: str,
    mount: Transform,
    covariance: Array,
    sightings: Sequence[Sighting],
    residuals: Array,
    is_outlier: Mask,
    *,
    is_fixed: bool,
    has_one_view: bool,
) -> CameraCalibration:
    name = sightings[0].camera
    checks.check_readings(name, sightings)
    depth = fit_depth(sightings, has_one_view=has_one_view)
    views = [
        ViewResidual(
            sighting.stamp_ns,
            sighting.distance,
            (distance, angle),
            sighting.reprojection_px,
            sighting.depth.median_error(NO_CORRECTION),
            sighting.depth.median_error(depth.correction),
            bool(outlier),
        )
        for sighting, (distance, angle), outlier in zip(
            sightings, distance_and_angle(residuals), is_outlier, strict=True
        )
    ]
    distance, angle = distance_and_angle(np.sqrt(np.diag(covariance)))
    camera = CameraCalibration(parent, mount, (distance, angle), depth, views)
    checks.check_camera(name, camera, is_fixed=is_fixed)
    return camera
