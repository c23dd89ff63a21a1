"""Measures of a scene's ground truth that need no truth."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import ndimage

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Points, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.transforms import separation, to_vector
from bidcd.groundtruth.accuracy import estimate_scene
from bidcd.groundtruth.changes import largest_change
from bidcd.groundtruth.labelling import Labels
from bidcd.groundtruth.model import Model
from bidcd.groundtruth.registration.register import CameraFit, Registration
from bidcd.groundtruth.site import Site
from bidcd.groundtruth.views import View, agrees
from bidcd.scenes.quality import DepthError, Estimate, FrameMeasures, MountError, SceneMeasures

SAMPLE_STEP = 4  # pixels
MIN_AGREEMENT = 0.25
FRAGMENT_GAP = 0.02  # of the viewing distance: surfaces this close count as touching
MAX_FRAGMENT = 0.02  # of the surface: a larger piece is a thing whose footing no view saw
MAX_CUBES = 200  # on a side


def measure_frame(labels: Labels, view: View, hand_eye: Transform, estimate: Estimate, site: Site) -> FrameMeasures:
    every = np.s_[::SAMPLE_STEP, ::SAMPLE_STEP]
    reading, cleaned, ground_truth = labels.depth_corrected[every], labels.depth_clean[every], labels.depth_gt[every]
    wanted = labels.in_workspace[every] & ~view.enlarged(view.obstacles)[every]
    is_confirmed = (labels.support[every] >= 2) & agrees(cleaned, ground_truth)
    rows, columns = ground_truth.shape
    middle = ground_truth[rows * 2 // 5 : rows * 3 // 5, columns * 2 // 5 : columns * 3 // 5]
    shift_mm, turn_deg = _shift_and_turn(view.kinematic_pose @ hand_eye, view.pose)
    return FrameMeasures(
        camera=view.camera,
        agreement=_rounded(np.count_nonzero(is_confirmed) / max(int(np.count_nonzero(cleaned)), 1)),
        holes=_rounded(np.mean(ground_truth == 0)),
        inner_holes=_rounded(np.mean(wanted & (ground_truth == 0) & (reading < site.farthest_depth(view)))),
        raw_holes=_rounded(np.mean(wanted & (reading == 0))),
        obstacles=_rounded(view.obstacles.mean()),
        distance=_rounded(np.median(middle[middle > 0]) if middle.any() else 0),
        shift_mm=shift_mm,
        turn_deg=turn_deg,
        parts=_rounded(labels.is_part[every].mean()),
        estimate=estimate,
    )


def measure_scene(
    views: Sequence[View], frames: Mapping[int, FrameMeasures], registration: Registration, site: Site, model: Model
) -> SceneMeasures:
    agreement = np.mean([frame.agreement for frame in frames.values()])
    if len(views) > 1 and agreement < MIN_AGREEMENT:
        raise BidcdError(
            f"The views do not fit together: only {agreement:.0%} of their depth agrees. Check the poses' direction "
            "(cam_R_w2c and cam_t_w2c map the world into the camera), their unit (millimetres there, metres in tf), "
            "the depth unit, the hand-eye calibration, and that the camera matrix is for images of this size."
        )
    lenses = {view.camera: view.intrinsics for view in views}
    fits = registration.cameras
    surface_points = model.mesh.vertices[site.bounds.contains(model.mesh.vertices)]
    return SceneMeasures(
        agreement=_rounded(agreement),
        inner_holes=_rounded(np.mean([frame.inner_holes for frame in frames.values()])),
        fragments=_rounded(_floating_share(surface_points, max(FRAGMENT_GAP * site.distance, 2 * site.voxel))),
        change=largest_change(views, site),
        pairs=registration.pairs,
        edges=registration.edges,
        hand_eye={camera: _mount_error(fit.hand_eye) for camera, fit in fits.items()},
        depth_errors={camera: _depth_error(fit, lenses[camera], site.distance) for camera, fit in fits.items()},
        estimate=estimate_scene(list(frames.values())),
        frames=dict(frames),
    )


def _rounded(measure: float | np.floating) -> float:
    return round(float(measure), 4)


def _shift_and_turn(start: Transform, end: Transform) -> tuple[float, float]:
    """In millimetres and degrees."""
    shift, turn = separation(start, end)
    return round(1000 * float(shift), 2), round(float(np.degrees(turn)), 3)


def _mount_error(correction: Transform) -> MountError:
    """In the camera's own frame, so that it can be compared between scenes."""
    rotation, shift = to_vector(correction).reshape(2, 3)
    shift_mm, turn_deg = _shift_and_turn(np.eye(4), correction)
    xyz_mm, rotation_deg = (1000 * shift).round(2).tolist(), np.degrees(rotation).round(3).tolist()
    return MountError(shift_mm=shift_mm, turn_deg=turn_deg, xyz_mm=xyz_mm, rotation_deg=rotation_deg)


def _depth_error(fit: CameraFit, lens: Intrinsics, distance: float) -> DepthError:
    """A reading is too long by the share by which the correction raises its inverse."""
    correction = fit.depth
    in_middle = 1 / correction.scale - 1 + correction.offset * distance
    half_field = np.array([lens.width / lens.fx, lens.height / lens.fy]) / 2
    at_side = distance * np.max(np.abs(correction.tilt) * half_field)
    return DepthError(
        scale_percent=round(100 * in_middle, 2),
        scale_deviation_percent=round(100 * fit.scale_deviation, 2),
        tilt_percent=round(100 * float(at_side), 2),
        undetermined=fit.undetermined,
    )


def _floating_share(vertices: Points, gap: float) -> float:
    """Of the surface: small pieces that touch nothing else."""
    if not len(vertices):
        return 0.0
    offsets = vertices - vertices.min(axis=0)
    cubes = tuple((offsets / max(gap, offsets.max() / MAX_CUBES)).astype(int).T)
    occupied = np.zeros([axis.max() + 1 for axis in cubes], bool)
    occupied[cubes] = True
    pieces, _ = ndimage.label(occupied, np.ones((3, 3, 3)))
    shares = np.bincount(pieces[cubes]) / len(offsets)
    return float(shares[shares < MAX_FRAGMENT].sum())
