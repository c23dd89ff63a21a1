"""When a recording cannot give a trustworthy answer, and what to do then."""

from collections.abc import Mapping, Sequence

import numpy as np

from bidcd.calibration.detection import BoardDetection
from bidcd.calibration.pose_errors import Separation, distance_and_angle
from bidcd.calibration.result import Calibration, CameraCalibration
from bidcd.config.depth_terms import DepthTerms
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Mask
from bidcd.geometry.workspace import Workspace

MIN_POSES = 8
MIN_SWING = np.radians(8)  # of each of the flange's axes, as a root mean square over the poses
MAX_RESIDUAL = Separation(0.004, np.radians(0.6))
MAX_OUTLIER_SHARE = 0.25
MAX_ARM_MOUNT_UNCERTAINTY = Separation(0.001, np.radians(0.2))
MAX_FIXED_MOUNT_UNCERTAINTY = Separation(0.003, np.radians(0.2))
MAX_DEPTH_SCALE_ERROR = 0.05  # a healthy D415 is within 2%
MAX_TABLE_TILT = np.radians(1.5)
MAX_TABLE_HEIGHT_ERROR = 0.01  # metres

WHAT_TO_RECORD = (
    "Record about 30 stops, some with the board near and some far (0.3 to 0.5 m from a camera on the arm), with the "
    "view of it tilted 10° to 45° towards every side and the wrist turned to different angles."
)
RECALIBRATE = "Check the board's size and the camera's depth unit, or recalibrate the camera itself."


def check_tour(by_camera: Mapping[str, Sequence[BoardDetection]], hand_eye_cameras: Sequence[str]) -> None:
    """Require at least one camera in whose images the board moves, and enough poses from each of those."""
    best = max(by_camera, key=lambda name: len(by_camera[name]))
    for name in hand_eye_cameras or [best]:
        check_poses(name, by_camera[name])
    if not hand_eye_cameras:
        raise BidcdError(
            f"The arm moved, but the board stayed in one place in the images of {best}. For a fixed camera, fasten the "
            "board to the gripper. For a camera on the arm, lay it on the table."
        )


def check_poses(camera: str, detections: Sequence[BoardDetection]) -> None:
    """Require enough poses, with the wrist turned about more than one axis.

    A mount's offset along an axis shows only as far as that axis swings between poses.
    """
    if len(detections) < MIN_POSES:
        raise BidcdError(
            f"{camera} saw the board from {len(detections)} different poses with the arm at rest, and {MIN_POSES} "
            f"are the least that will do. {WHAT_TO_RECORD} Rest for a second at each, with the board in view."
        )
    rotations = np.array([detection.base_from_flange[:3, :3] for detection in detections])
    deviations = (rotations - rotations.mean(axis=0)).reshape(-1, 3)
    largest_swing, _, least_swing = np.linalg.svd(deviations, compute_uv=False) / np.sqrt(len(rotations))
    if least_swing < MIN_SWING:
        motion = "hardly turned" if largest_swing < MIN_SWING else "turned about one axis only"
        raise BidcdError(f"The wrist {motion}, which leaves the position of {camera} open. {WHAT_TO_RECORD}")


def check_residuals(camera: str, residuals: Array, is_outlier: Mask) -> None:
    """Require that one mount fits a camera's views. `residuals` has a pose vector for each."""
    median = np.median(distance_and_angle(residuals), axis=0)
    if np.any(median > MAX_RESIDUAL) or is_outlier.mean() > MAX_OUTLIER_SHARE:
        distance, angle = median
        raise BidcdError(
            f"No one mount of {camera} fits its views: they disagree by a median {1000 * distance:.1f} mm and "
            f"{np.degrees(angle):.2f}°, and {is_outlier.sum()} of {len(residuals)} by far more. Check that the board "
            "did not move on the table or slip in the gripper, that the camera is tight, that mount.parent or --flange "
            "names the link that carried the one or the other, and that the clocks of the cameras and the arm agree. "
            "Then record again."
        )


def check_camera(name: str, camera: CameraCalibration, *, is_fixed: bool) -> None:
    """Require a mount that is certain enough, and a depth correction that a cell file can hold."""
    distance, angle = camera.uncertainty
    limit = MAX_FIXED_MOUNT_UNCERTAINTY if is_fixed else MAX_ARM_MOUNT_UNCERTAINTY
    if distance > limit.distance or angle > limit.angle:
        remedy = f"Use a larger print of the board. {WHAT_TO_RECORD}" if is_fixed else WHAT_TO_RECORD
        raise BidcdError(
            f"These views fix the mount of {name} only to ±{1000 * distance:.1f} mm and ±{np.degrees(angle):.2f}°. "
            f"{remedy}"
        )
    try:
        DepthTerms.of(camera.depth.correction)
    except BidcdError as error:
        raise BidcdError(f"The depth of {name} is too warped to correct. {error} {RECALIBRATE}") from None


def depth_ratios(detections: Sequence[BoardDetection]) -> Array:
    """Divide the depth that was read on each patch of the board by the depth that the board's pose gives."""
    return np.concatenate([detection.depth.readings / detection.depth.true_depth for detection in detections])


def check_readings(name: str, detections: Sequence[BoardDetection]) -> None:
    """Require that the camera has depth on the board, near enough to the truth to be corrected."""
    ratios = depth_ratios(detections)
    if not len(ratios):
        raise BidcdError(
            f"{name} measured no depth on the board. Record it within the range that the camera's disparity shift "
            "gives: a D415 as it comes is blind nearer than 0.41 m."
        )
    ratio = np.median(ratios)
    if abs(ratio - 1) > MAX_DEPTH_SCALE_ERROR:
        raise BidcdError(
            f"{name} measures {ratio:.3f} times the board's distance, which is too far off to correct. {RECALIBRATE}"
        )


def check_table(calibration: Calibration, workspace: Workspace | None) -> None:
    """Require that the cameras found the table where the cell file has it, since the arm plans around that."""
    if calibration.is_eye_to_hand:
        return
    otherwise = "If the board does not lie on the table, add --off-table."
    if calibration.board_tilt > MAX_TABLE_TILT:
        raise BidcdError(
            f"The table is {np.degrees(calibration.board_tilt):.1f}° off level in {calibration.base_frame}. Check "
            f"that the board lies flat, and that base_frame names a frame whose z axis points up. {otherwise}"
        )
    if workspace is None:
        return
    height = calibration.board_centre[2]
    offset = height - workspace.focus[2]
    if abs(offset) > MAX_TABLE_HEIGHT_ERROR:
        raise BidcdError(
            f"The table is at z = {height:.3f} m in {calibration.base_frame}, but the cell's workspace puts it at "
            f"{workspace.focus[2]:.3f} m. If the table is right, set workspace z to "
            f"[{workspace.z[0] + offset:.3f}, {workspace.z[1] + offset:.3f}] and run this again. {otherwise}"
        )
