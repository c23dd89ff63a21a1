"""Refining the views' poses and depth by pose graph optimisation, coarse to fine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.geometry.transforms import invert, separation
from bidcd.groundtruth.registration import depth_prior
from bidcd.groundtruth.registration.adjustment import GraphEdge, GraphState, NormalEquations
from bidcd.groundtruth.registration.features import Features
from bidcd.groundtruth.registration.pairing import unique_pairs
from bidcd.groundtruth.registration.residuals import pair_information
from bidcd.groundtruth.views import Thumbnail, View
from bidcd.parallel import parallel_map
from bidcd.progress import Progress, silent

ViewPairs = Sequence[tuple[int, int]]  # the indices of a source and a target


class PyramidLevel(NamedTuple):
    shrink: int  # of the thumbnails
    samples: int  # in each view
    gate: float  # the largest depth difference of a match, as a share of depth
    max_iterations: int
    image_weight: float  # against the priors. It starts high, so that a large error is not taken for noise
    uses_brightness: bool = True


PYRAMID = (
    # While the poses are far off, a repeating pattern would lock onto the wrong repeat.
    PyramidLevel(shrink=4, samples=400, gate=0.12, max_iterations=12, image_weight=500, uses_brightness=False),
    PyramidLevel(shrink=2, samples=700, gate=0.04, max_iterations=8, image_weight=15),
    PyramidLevel(shrink=1, samples=1600, gate=0.015, max_iterations=6, image_weight=1),
)
CONVERGED_STEP = 0.005  # of a level's gate: the largest step of a pose, in radians or metres
PAIRS_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class CameraFit:
    """What registration found wrong with one camera."""

    hand_eye: Transform  # the kinematic pose times this is the best pose that one mount explains
    depth: DepthCorrection  # on top of the correction that the frames came with
    scale_deviation: float  # the standard deviation of its depth scale, as a share
    undetermined: list[str]  # the groups of depth terms that the views could not separate from the poses


@dataclass(frozen=True, eq=False)
class Registration:
    views: list[View]  # with refined poses and corrected depth
    cameras: dict[str, CameraFit]
    pairs: int  # of views that were compared
    edges: int  # the pairs that overlapped and stayed near kinematics


def register(
    views: Sequence[View],
    images: Sequence[Thumbnail],
    partners: list[list[int]],
    distance: float,
    settings: GroundTruthSettings,
    progress: Progress = silent,
) -> Registration:
    """Fit the poses, and each camera's mount and depth error, to `images`: the views' thumbnails of the scene alone.

    `distance` is the viewing distance in metres. A view that overlaps no other keeps its kinematic pose, with its
    camera's correction.
    """
    camera_names, camera_of = np.unique([view.camera for view in views], return_inverse=True)
    kinematic_poses = np.array([view.kinematic_pose for view in views])
    state = GraphState.at_kinematics(kinematic_poses, camera_of, distance)
    all_pairs = unique_pairs(partners)

    # Fit every unknown.
    pairs = all_pairs
    for level in progress(PYRAMID, "Registering", len(PYRAMID)):
        features = _features(images, state, level)
        state, edges = _optimise(state, features, pairs, level)
        pairs = _pairs_near_kinematics(state, pairs, settings)

    # Hold at zero the corrections that the views give no evidence for, and fit the rest again.
    equations = NormalEquations(state, _edges_of(pairs, edges))
    covariance = depth_prior.with_scale_bias(equations.depth_covariance())
    were_calibrated = all(view.depth_correction != NO_CORRECTION for view in views)
    is_depth_fixed = depth_prior.parameters_to_fix(state.depth_parameters, covariance, were_calibrated=were_calibrated)
    state = replace(state, is_depth_fixed=is_depth_fixed, is_mount_fixed=equations.insignificant_mounts())
    state, edges = _optimise(state, features, pairs, PYRAMID[-1])
    state = replace(state, depth_parameters=state.depth_parameters * ~is_depth_fixed)

    fits = {name: _camera_fit(state, covariance, index) for index, name in enumerate(camera_names.tolist())}
    refined = [view.refined(pose, fits[view.camera].depth) for view, pose in zip(views, state.poses, strict=True)]
    return Registration(refined, fits, pairs=len(all_pairs), edges=len(edges))


def _features(images: Sequence[Thumbnail], state: GraphState, level: PyramidLevel) -> list[Features]:
    corrections = [DepthCorrection.from_vector(terms) for terms in state.depth_terms]

    def of_view(index: int) -> Features:
        image = Thumbnail.of(images[index], level.shrink) if level.shrink > 1 else images[index]
        correction = corrections[state.camera_of[index]]
        return Features.of(image, correction, level.samples, uses_brightness=level.uses_brightness)

    return list(parallel_map(of_view, range(len(images))))


def _optimise(
    state: GraphState, features: Sequence[Features], pairs: ViewPairs, level: PyramidLevel
) -> tuple[GraphState, list[GraphEdge]]:
    """Take Gauss-Newton steps until the poses settle. Returns the last state, and the edges that led to it."""
    for _ in range(level.max_iterations):
        edges = _linearised_edges(state, features, pairs, level)
        previous_poses = state.poses
        state = state.updated(NormalEquations(state, edges).step())
        shift, turn = separation(previous_poses, state.poses)
        if max(shift.max(), turn.max()) < CONVERGED_STEP * level.gate:
            break
    return state, edges


def _linearised_edges(
    state: GraphState, features: Sequence[Features], pairs: ViewPairs, level: PyramidLevel
) -> list[GraphEdge]:
    """Match each pair of views at the present state. Pairs that overlap too little get no edge."""
    camera_from_base = invert(state.poses)
    terms = state.depth_terms[state.camera_of]

    def linearise_batch(start: int) -> list[GraphEdge]:
        edges = []
        for source, target in pairs[start : start + PAIRS_AT_ONCE]:
            target_from_source = camera_from_base[target] @ state.poses[source]
            information = pair_information(
                features[source], features[target], target_from_source, terms[source], terms[target], level.gate
            )
            if information is not None:
                edges.append(GraphEdge(source, target, level.image_weight * information))
        return edges

    batches = parallel_map(linearise_batch, range(0, len(pairs), PAIRS_AT_ONCE))
    return list(chain.from_iterable(batches))


def _edges_of(pairs: ViewPairs, edges: Sequence[GraphEdge]) -> list[GraphEdge]:
    wanted = set(pairs)
    return [edge for edge in edges if (edge.source, edge.target) in wanted]


def _pairs_near_kinematics(state: GraphState, pairs: ViewPairs, settings: GroundTruthSettings) -> list[tuple[int, int]]:
    """Keep the pairs whose relative pose has not strayed too far from what the robot reported."""
    if not pairs:
        return []
    sources, targets = np.transpose(pairs)
    reported = invert(state.kinematic_poses[targets]) @ state.kinematic_poses[sources]
    fitted = invert(state.poses[targets]) @ state.poses[sources]
    shift, turn = separation(reported, fitted)
    is_near = (shift <= settings.max_edge_shift) & (np.degrees(turn) <= settings.max_edge_turn_deg)
    return list(compress(pairs, is_near))


def _camera_fit(state: GraphState, depth_covariance: Array, camera: int) -> CameraFit:
    deviations = depth_prior.standard_deviations(depth_covariance)[camera]
    is_undetermined = depth_prior.undetermined(depth_covariance)[camera]
    return CameraFit(
        hand_eye=state.hand_eye[camera],
        depth=DepthCorrection.from_vector(state.depth_terms[camera]),
        scale_deviation=float(deviations[depth_prior.SCALE]),
        undetermined=[name for name, members in depth_prior.GROUPS.items() if is_undetermined[members].any()],
    )
