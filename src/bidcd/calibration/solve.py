"""From sightings of the board to each camera's mount and depth correction."""

from collections.abc import Mapping, Sequence

import numpy as np

from bidcd.calibration import checks
from bidcd.calibration.board import Board
from bidcd.calibration.depth_fit import fit_depth
from bidcd.calibration.hand_eye import HandEye, Stop, carry_covariance, fit_hand_eye
from bidcd.calibration.result import Calibration, CameraCalibration, ViewResidual
from bidcd.calibration.sighting import POSE_ERROR_FACTOR, Sighting
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Mask, Transform
from bidcd.geometry.depth_correction import NO_CORRECTION
from bidcd.geometry.transforms import from_vector, invert, separation, to_vector

SAME_POSE = (0.002, np.radians(0.5))


def solve(
    sightings: Sequence[Sighting], parents: Mapping[str, str], base_frame: str, measured: Board | None = None
) -> Calibration:
    """`parents` names the link that carries each camera. `measured` is the board, if its size was stated."""
    board, wrist = measured or Board(), sorted(name for name, parent in parents.items() if parent != base_frame)
    if len({parents[name] for name in wrist}) != 1:
        raise BidcdError(
            f"Calibration needs a camera on the arm, and all such cameras on one link, but the mounts' parents are "
            f"{', '.join(sorted(set(parents.values())))}. A fixed camera is placed by a board that one on the arm sees."
        )
    stops = _stops([sighting for sighting in sightings if sighting.camera in wrist])
    for name in wrist:
        checks.check_poses(name, [stop[name] for stop in stops if name in stop])

    # First with the board's size left open, so that a wrong print is not mistaken for another fault.
    sized = fit_hand_eye(stops, wrist, free_scale=True)
    for index, name in enumerate(wrist):
        seen = [name in stop for stop in stops]
        checks.check_agreement(name, _errors(sized.residuals[seen, index]), sized.is_outlier[seen])
    checks.check_board_size(sized, board, was_measured=measured is not None)

    fit, cameras = fit_hand_eye(stops, wrist), {}
    for name, parent in sorted(parents.items()):
        if name in wrist:
            cameras[name] = _wrist_camera(name, parent, wrist.index(name), stops, fit)
        else:
            cameras[name] = _fixed_camera(name, parent, [one for one in sightings if one.camera == name], fit)
    return Calibration(base_frame, cameras, board, fit.base_from_board, sized.scale, sized.scale_deviation)


def _stops(sightings: Sequence[Sighting]) -> list[Stop]:
    """One per pose of the arm. An arm repeats its error when it repeats a pose, so a second visit adds nothing."""
    stops: list[Stop] = []
    poses = np.array([sighting.base_from_parent for sighting in sightings])
    firsts: list[int] = []
    for index, sighting in enumerate(sightings):
        distance, angle = separation(poses[[*firsts, index]], poses[index])
        match = int(np.argmax((distance <= SAME_POSE[0]) & (angle <= SAME_POSE[1])))
        if match == len(stops):
            firsts.append(index)
            stops.append({})
        stops[match][sighting.camera] = sighting  # the last is the most settled
    return stops


def _wrist_camera(name: str, parent: str, index: int, stops: Sequence[Stop], fit: HandEye) -> CameraCalibration:
    seen = [name in stop for stop in stops]
    sightings = [stop[name] for stop in stops if name in stop]
    mount, covariance = fit.flange_from_camera[index], fit.pose_covariance(index + 1)
    residuals, is_outlier = fit.residuals[seen, index], fit.is_outlier[seen]
    return _camera(parent, mount, covariance, sightings, residuals, is_outlier, is_fixed=False)


def _fixed_camera(name: str, parent: str, sightings: Sequence[Sighting], fit: HandEye) -> CameraCalibration:
    if not sightings:
        raise BidcdError(f"{name} never saw the board. Lay it where this camera and those on the arm all see it.")
    poses = fit.base_from_board @ invert(np.array([sighting.camera_from_board for sighting in sightings]))
    mount = poses[0] @ from_vector(np.median(to_vector(invert(poses[0]) @ poses), axis=0))
    residuals, is_outlier = to_vector(invert(mount) @ poses), np.zeros(len(poses), bool)
    checks.check_agreement(name, _errors(residuals), is_outlier)
    covariance = carry_covariance(invert(mount) @ fit.base_from_board, fit.pose_covariance(0))
    # An image's error repeats in every image of a fixed camera, so it does not average out.
    covariance += POSE_ERROR_FACTOR**2 * np.median([sighting.covariance for sighting in sightings], axis=0)
    return _camera(parent, mount, covariance, sightings, residuals, is_outlier, is_fixed=True)


def _camera(
    parent: str,
    mount: Transform,
    covariance: Array,
    sightings: Sequence[Sighting],
    residuals: Array,
    is_outlier: Mask,
    *,
    is_fixed: bool,
) -> CameraCalibration:
    name = sightings[0].camera
    checks.check_readings(name, sightings)
    depth = fit_depth(sightings, is_fixed=is_fixed)
    views = [
        ViewResidual(
            sighting.stamp_ns,
            (distance, angle),
            sighting.reprojection_px,
            sighting.depth.median_error(NO_CORRECTION),
            sighting.depth.median_error(depth.correction),
            bool(outlier),
        )
        for sighting, (distance, angle), outlier in zip(sightings, _errors(residuals), is_outlier, strict=True)
    ]
    distance, angle = _errors(np.sqrt(np.diag(covariance)))
    camera = CameraCalibration(parent, mount, (distance, angle), depth, views)
    checks.check_camera(name, camera, is_fixed=is_fixed)
    return camera


def _errors(vectors: Array) -> Array:
    """The length of each translation, then of each rotation."""
    return np.stack([np.linalg.norm(vectors[..., 3:], axis=-1), np.linalg.norm(vectors[..., :3], axis=-1)], axis=-1)
