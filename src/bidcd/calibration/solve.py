"""From detections of the board to each camera's mount and depth correction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bidcd.calibration import checks
from bidcd.calibration.arrangement import board_moves, fit_arrangement
from bidcd.calibration.board import Board
from bidcd.calibration.board_size import check_board_size
from bidcd.calibration.depth_fit import fit_depth
from bidcd.calibration.detection import POSE_ERROR_FACTOR, BoardDetection
from bidcd.calibration.hand_eye import Arrangement, HandEyeFit, StopDetections, fit_hand_eye
from bidcd.calibration.pose_errors import Separation, distance_and_angle, transform_covariance
from bidcd.calibration.result import Calibration, CameraCalibration, ViewResidual
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Mask, Transform
from bidcd.geometry.depth_correction import NO_CORRECTION
from bidcd.geometry.transforms import from_vector, invert, separation, to_vector

SAME_STOP = Separation(0.002, np.radians(0.5))


@dataclass(frozen=True, eq=False)
class _MountFit:
    """One camera's mount, and the detections that it was fitted to."""

    parent_from_camera: Transform
    covariance: Array  # (6, 6) in the camera's frame
    detections: Sequence[BoardDetection]
    residuals: Array  # (detections, 6)
    is_outlier: Mask  # by detection
    is_fixed: bool  # in the base frame
    has_one_view: bool  # neither the camera nor the board moved


def solve(
    detections: Sequence[BoardDetection],
    parents: Mapping[str, str | None],
    base_frame: str,
    measured: Board | None = None,
    nominal: Board | None = None,
    flange: str = "flange",
) -> Calibration:
    """Calibrate the cameras that `parents` names, from detections that have the poses of `flange`.

    `parents` has each camera's parent by the cell, or None, and counts only where the detections leave it open.
    `measured` is the board, if its size was measured. Otherwise it is `nominal`, or bidcd's own.
    """
    board = measured or nominal or Board()
    stops = _group_into_stops(detections)
    by_camera = {name: [stop[name] for stop in stops if name in stop] for name in sorted(parents)}
    hand_eye_cameras = [name for name in by_camera if board_moves(by_camera[name])]
    checks.check_tour(by_camera, hand_eye_cameras)
    stops = [stop for stop in stops if any(name in stop for name in hand_eye_cameras)]

    # The first fit leaves the board's size open, so that a wrong print is not mistaken for another fault.
    expected = _listed_arrangement([parents[name] for name in hand_eye_cameras], base_frame)
    free_scale_fit = fit_arrangement(stops, hand_eye_cameras, expected)
    for index, name in enumerate(hand_eye_cameras):
        mount = _hand_eye_mount(name, index, stops, free_scale_fit)
        checks.check_residuals(name, mount.residuals, mount.is_outlier)
    check_board_size(free_scale_fit, board, detections, was_measured=measured is not None)

    fit = fit_hand_eye(stops, hand_eye_cameras, free_scale_fit.arrangement)
    is_eye_in_hand = fit.arrangement is Arrangement.EYE_IN_HAND
    cameras = {}
    for name in by_camera:
        is_listed_as_fixed = parents[name] == base_frame
        if name in hand_eye_cameras:
            mount = _hand_eye_mount(name, hand_eye_cameras.index(name), stops, fit)
            cameras[name] = _calibrate_camera(name, flange if is_eye_in_hand else base_frame, mount)
        elif is_eye_in_hand:
            if not is_listed_as_fixed:
                checks.check_poses(name, by_camera[name])  # only a full tour shows that the camera took no part in it
            cameras[name] = _calibrate_camera(name, base_frame, _single_view_mount(name, detections, fit))
        elif is_listed_as_fixed:  # so it should have seen the board move
            checks.check_tour({name: by_camera[name]}, hand_eye_cameras=[])

    return Calibration(
        base_frame=base_frame,
        cameras=cameras,
        board=board,
        board_parent=base_frame if is_eye_in_hand else flange,
        parent_from_board=fit.parent_from_board,
        board_scale=free_scale_fit.scale,
        board_scale_deviation=free_scale_fit.scale_deviation,
    )


def _listed_arrangement(parents: Sequence[str | None], base_frame: str) -> Arrangement | None:
    """Say which arrangement the cell gives these cameras, if it gives just one."""
    arrangements = {
        Arrangement.EYE_TO_HAND if parent == base_frame else Arrangement.EYE_IN_HAND for parent in parents if parent
    }
    return arrangements.pop() if len(arrangements) == 1 else None


def _group_into_stops(detections: Sequence[BoardDetection]) -> list[StopDetections]:
    """Group detections by the arm's pose. An arm repeats its error with its pose, so a second visit adds nothing."""
    stops: list[StopDetections] = []
    stop_poses: list[Transform] = []
    for detection in detections:
        pose = detection.base_from_flange
        # The pose matches itself, so the first match is a new stop if it is no earlier one.
        distances, angles = separation(np.array([*stop_poses, pose]), pose)
        is_same = (distances <= SAME_STOP.distance) & (angles <= SAME_STOP.angle)
        stop_index = int(np.argmax(is_same))
        if stop_index == len(stops):
            stop_poses.append(pose)
            stops.append({})
        stops[stop_index][detection.camera] = detection  # the last is the most settled
    return stops


def _hand_eye_mount(name: str, camera_index: int, stops: Sequence[StopDetections], fit: HandEyeFit) -> _MountFit:
    """Take one camera's part of the hand-eye fit."""
    is_seen = [name in stop for stop in stops]
    return _MountFit(
        parent_from_camera=fit.parent_from_camera[camera_index],
        covariance=fit.mount_covariance(camera_index),
        detections=[stop[name] for stop in stops if name in stop],
        residuals=fit.residuals[is_seen, camera_index],
        is_outlier=fit.is_outlier[is_seen],
        is_fixed=fit.arrangement is Arrangement.EYE_TO_HAND,
        has_one_view=False,
    )


def _single_view_mount(name: str, all_detections: Sequence[BoardDetection], fit: HandEyeFit) -> _MountFit:
    """Place a fixed camera by the board on the table, which the cameras on the arm have placed."""
    detections = [detection for detection in all_detections if detection.camera == name]
    if not detections:
        raise BidcdError(f"{name} never saw the board. Lay it where this camera and those on the arm all see it.")
    base_from_board = fit.parent_from_board
    camera_from_board = np.array([detection.camera_from_board for detection in detections])
    estimates = base_from_board @ invert(camera_from_board)
    base_from_camera = _median_pose(estimates)
    residuals = to_vector(invert(base_from_camera) @ estimates)
    is_outlier = np.zeros(len(detections), bool)
    checks.check_residuals(name, residuals, is_outlier)

    covariance = transform_covariance(invert(base_from_camera) @ base_from_board, fit.board_covariance)
    # An image's error repeats in every image of a fixed camera, so it does not average out.
    covariance += POSE_ERROR_FACTOR**2 * np.median([detection.covariance for detection in detections], axis=0)
    return _MountFit(base_from_camera, covariance, detections, residuals, is_outlier, is_fixed=True, has_one_view=True)


def _median_pose(poses: Transform) -> Transform:
    offsets = to_vector(invert(poses[0]) @ poses)
    return np.asarray(poses[0] @ from_vector(np.median(offsets, axis=0)))


def _calibrate_camera(name: str, parent: str, mount: _MountFit) -> CameraCalibration:
    """Add the depth correction to a camera's mount, and check both."""
    checks.check_readings(name, mount.detections)
    depth = fit_depth(mount.detections, has_one_view=mount.has_one_view)
    pose_errors = distance_and_angle(mount.residuals)
    views = [
        ViewResidual(
            stamp_ns=detection.stamp_ns,
            board_distance=detection.distance,
            pose_error=Separation(*pose_error),
            reprojection_px=detection.reprojection_px,
            raw_depth_error=detection.depth.median_error(NO_CORRECTION),
            corrected_depth_error=detection.depth.median_error(depth.correction),
            is_outlier=bool(is_outlier),
        )
        for detection, pose_error, is_outlier in zip(mount.detections, pose_errors, mount.is_outlier, strict=True)
    ]
    deviations = np.sqrt(np.diag(mount.covariance))
    uncertainty = Separation(*distance_and_angle(deviations))
    camera = CameraCalibration(parent, mount.parent_from_camera, uncertainty, depth, views)
    checks.check_camera(name, camera, is_fixed=mount.is_fixed)
    return camera
