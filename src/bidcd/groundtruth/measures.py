"""Measures of a scene's ground truth that need no truth."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import ndimage

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Depth, Points, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.transforms import separation, to_vector
from bidcd.groundtruth.accuracy import estimate_scene
from bidcd.groundtruth.changes import largest_change
from bidcd.groundtruth.labelling import Labels
from bidcd.groundtruth.model import FusedModel
from bidcd.groundtruth.registration.register import CameraFit, Registration
from bidcd.groundtruth.scene_setup import SceneSetup
from bidcd.groundtruth.views import View, agrees
from bidcd.scenes.quality import AccuracyEstimate, DepthError, FrameMeasures, MountError, SceneMeasures

SAMPLE_STEP = 4  # pixels
MIN_AGREEING_VIEWS = 2  # the frame itself, and another
MIN_AGREEMENT = 0.25  # share of the readings. With less, the input is taken to be wrong
FRAGMENT_GAP = 0.02  # of the viewing distance: surfaces this close count as touching
MAX_FRAGMENT = 0.02  # of the surface: a larger piece is a real thing, whose base no view saw
MAX_CELLS = 200  # on a side of the grid in which fragments are found


def measure_frame(
    labels: Labels, view: View, hand_eye: Transform, estimate: AccuracyEstimate, setup: SceneSetup
) -> FrameMeasures:
    """Measure one frame's ground truth. `hand_eye` is the correction that registration made to its camera's mount."""
    grid = np.s_[::SAMPLE_STEP, ::SAMPLE_STEP]
    reading = labels.depth_corrected[grid]
    cleaned = labels.depth_clean[grid]
    ground_truth = labels.depth_gt[grid]
    needs_label = labels.in_workspace[grid] & ~view.enlarged(view.obstacles)[grid]
    is_inner_hole = needs_label & (ground_truth == 0) & (reading < setup.farthest_depth(view))
    is_confirmed = (labels.support[grid] >= MIN_AGREEING_VIEWS) & agrees(cleaned, ground_truth)
    cleaned_count = max(int(np.count_nonzero(cleaned)), 1)
    shift_mm, turn_deg = _shift_and_turn(view.kinematic_pose @ hand_eye, view.pose)
    return FrameMeasures(
        camera=view.camera,
        agreement=_rounded(np.count_nonzero(is_confirmed) / cleaned_count),
        holes=_rounded(np.mean(ground_truth == 0)),
        inner_holes=_rounded(is_inner_hole.mean()),
        raw_holes=_rounded(np.mean(needs_label & (reading == 0))),
        obstacles=_rounded(view.obstacles.mean()),
        distance=_rounded(_depth_in_middle(ground_truth)),
        shift_mm=shift_mm,
        turn_deg=turn_deg,
        parts=_rounded(labels.is_part[grid].mean()),
        estimate=estimate,
    )


def measure_scene(
    views: Sequence[View],
    frames: Mapping[int, FrameMeasures],
    registration: Registration,
    setup: SceneSetup,
    model: FusedModel,
) -> SceneMeasures:
    """Sum up the frames' measures, by id, and add those of the whole scene. Refuses views that do not fit at all."""
    agreement = np.mean([frame.agreement for frame in frames.values()])
    if len(views) > 1 and agreement < MIN_AGREEMENT:
        raise BidcdError(
            f"The views do not fit together: only {agreement:.0%} of their depth agrees. Check the poses' direction "
            "(cam_R_w2c and cam_t_w2c map the world into the camera), their unit (millimetres there, metres in tf), "
            "the depth unit, the hand-eye calibration, and that the camera matrix is for images of this size."
        )
    intrinsics = {view.camera: view.intrinsics for view in views}
    fits = registration.cameras
    surface_points = model.mesh.vertices[setup.bounds.contains(model.mesh.vertices)]
    fragment_gap = max(FRAGMENT_GAP * setup.distance, 2 * setup.voxel)
    return SceneMeasures(
        agreement=_rounded(agreement),
        inner_holes=_rounded(np.mean([frame.inner_holes for frame in frames.values()])),
        fragments=_rounded(_floating_share(surface_points, fragment_gap)),
        change=largest_change(views, setup),
        pairs=registration.pairs,
        edges=registration.edges,
        hand_eye={camera: _mount_error(fit.hand_eye) for camera, fit in fits.items()},
        depth_errors={camera: _depth_error(fit, intrinsics[camera], setup.distance) for camera, fit in fits.items()},
        estimate=estimate_scene(list(frames.values())),
        frames=dict(frames),
    )


def _rounded(measure: float | np.floating) -> float:
    return round(float(measure), 4)


def _depth_in_middle(depth: Depth) -> float:
    """Take the median depth in the middle fifth of an image's height and width, or 0 if there is none."""
    height, width = depth.shape
    middle = depth[height * 2 // 5 : height * 3 // 5, width * 2 // 5 : width * 3 // 5]
    return float(np.median(middle[middle > 0])) if middle.any() else 0.0


def _shift_and_turn(start: Transform, end: Transform) -> tuple[float, float]:
    """Measure how far apart two poses are, in millimetres and degrees."""
    shift, turn = separation(start, end)
    return round(1000 * float(shift), 2), round(float(np.degrees(turn)), 3)


def _mount_error(correction: Transform) -> MountError:
    """Describe a hand-eye correction in the camera's own frame, so that it can be compared between scenes."""
    rotation, shift = to_vector(correction).reshape(2, 3)
    shift_mm, turn_deg = _shift_and_turn(np.eye(4), correction)
    return MountError(
        shift_mm=shift_mm,
        turn_deg=turn_deg,
        xyz_mm=(1000 * shift).round(2).tolist(),
        rotation_deg=np.degrees(rotation).round(3).tolist(),
    )


def _depth_error(fit: CameraFit, intrinsics: Intrinsics, distance: float) -> DepthError:
    """Express a fitted correction as percentages of depth at the viewing distance."""
    # A reading is too long by the share by which the correction raises its inverse.
    correction = fit.depth
    share_in_middle = 1 / correction.scale - 1 + correction.offset * distance
    half_field = np.array([intrinsics.width / intrinsics.fx, intrinsics.height / intrinsics.fy]) / 2
    share_at_side = distance * np.max(np.abs(correction.tilt) * half_field)
    return DepthError(
        scale_percent=round(100 * share_in_middle, 2),
        scale_deviation_percent=round(100 * fit.scale_deviation, 2),
        tilt_percent=round(100 * float(share_at_side), 2),
        undetermined=fit.undetermined,
    )


def _floating_share(vertices: Points, gap: float) -> float:
    """Find the share of a surface that is in small pieces, which are about `gap` metres or more from all else."""
    if not len(vertices):
        return 0.0
    offsets = vertices - vertices.min(axis=0)
    cell_size = max(gap, offsets.max() / MAX_CELLS)
    cell_indices = tuple((offsets / cell_size).astype(int).T)
    occupied = np.zeros([indices.max() + 1 for indices in cell_indices], bool)
    occupied[cell_indices] = True
    pieces, _ = ndimage.label(occupied, structure=np.ones((3, 3, 3)))
    piece_shares = np.bincount(pieces[cell_indices]) / len(vertices)
    return float(piece_shares[piece_shares < MAX_FRAGMENT].sum())
