"""Refining the views, coarse to fine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.arrays import Array, Mask, Transform
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.geometry.transforms import invert, separation
from bidcd.groundtruth.registration import depth_prior
from bidcd.groundtruth.registration.adjustment import Estimate, Link, NormalEquations
from bidcd.groundtruth.registration.features import Features
from bidcd.groundtruth.registration.residuals import pair_moments
from bidcd.groundtruth.views import Thumbnail, View
from bidcd.parallel import parallel_map
from bidcd.progress import Progress, silent


class Level(NamedTuple):
    shrink: int  # of the thumbnails
    samples: int  # in each view
    gate: float  # the largest depth difference of a match, as a share of depth
    iterations: int  # at most
    boldness: float  # how much more the images count than they deserve, so that a large error is not taken for noise
    uses_brightness: bool = True


LEVELS = (
    # While the poses are far off, a repeating pattern would lock onto the wrong repeat.
    Level(shrink=4, samples=400, gate=0.12, iterations=12, boldness=500, uses_brightness=False),
    Level(shrink=2, samples=700, gate=0.04, iterations=8, boldness=15),
    Level(shrink=1, samples=1600, gate=0.015, iterations=6, boldness=1),
)
CONVERGED = 0.005  # of a level's gate: the largest step, in radians, metres or shares of depth
PAIRS_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class CameraFit:
    hand_eye: Transform  # the kinematic pose times this is the best pose that one mount explains
    depth: DepthCorrection  # on top of the correction that the frames came with
    scale_deviation: float  # how well the views fix the scale of its depth, as a share
    undetermined: list[str]  # the groups of depth terms that the views could not separate from the poses


@dataclass(frozen=True, eq=False)
class Registration:
    views: list[View]  # with refined poses and corrected depth
    cameras: dict[str, CameraFit]
    pairs: int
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

    A view that overlaps no other keeps its kinematic pose, with its camera's correction.
    """
    names, camera_of = np.unique([view.camera for view in views], return_inverse=True)
    estimate = Estimate.at_kinematics(np.array([view.kinematic_pose for view in views]), camera_of, distance)
    # Mutual partners are compared once.
    pairs = [
        (one, own) for own, others in enumerate(partners) for one in others if one < own or own not in partners[one]
    ]
    kept = pairs
    for level in progress(LEVELS, "Registering", len(LEVELS)):
        features = _features(images, estimate, level)
        estimate, links = _converged(estimate, features, kept, level)
        kept = _near_kinematics(estimate, kept, settings)

    kept_pairs = set(kept)
    equations = NormalEquations(estimate, [link for link in links if link[:2] in kept_pairs])
    covariance = equations.depth_covariance()
    were_calibrated = all(view.depth_correction != NO_CORRECTION for view in views)
    held = depth_prior.to_hold(estimate.parameters, covariance, were_calibrated=were_calibrated)
    estimate = replace(estimate, held=held, held_mounts=equations.sound_mounts())
    estimate, links = _converged(estimate, features, kept, LEVELS[-1])

    estimate = replace(estimate, parameters=estimate.parameters * ~held)
    deviations, undetermined = depth_prior.standard_deviations(covariance), depth_prior.undetermined(covariance)
    fits = list(map(_camera_fit, estimate.hand_eye, estimate.terms, deviations, undetermined))
    refined = [
        view.refined(pose, fits[camera].depth)
        for view, pose, camera in zip(views, estimate.poses, camera_of, strict=True)
    ]
    return Registration(refined, dict(zip(names.tolist(), fits, strict=True)), len(pairs), len(links))


def _features(images: Sequence[Thumbnail], estimate: Estimate, level: Level) -> list[Features]:
    corrections = list(map(DepthCorrection.from_vector, estimate.terms))

    def of_view(index: int) -> Features:
        image = Thumbnail.of(images[index], level.shrink) if level.shrink > 1 else images[index]
        correction = corrections[estimate.camera_of[index]]
        return Features.of(image, correction, level.samples, uses_brightness=level.uses_brightness)

    return list(parallel_map(of_view, range(len(images))))


def _converged(
    estimate: Estimate, features: Sequence[Features], pairs: Sequence[tuple[int, int]], level: Level
) -> tuple[Estimate, list[Link]]:
    for _ in range(level.iterations):
        links = _links(estimate, features, pairs, level)
        step = NormalEquations(estimate, links).step()
        before, estimate = estimate, estimate.moved(step)
        shift, turn = separation(before.poses, estimate.poses)
        if max(shift.max(), turn.max()) < CONVERGED * level.gate:
            break
    return estimate, links


def _links(
    estimate: Estimate, features: Sequence[Features], pairs: Sequence[tuple[int, int]], level: Level
) -> list[Link]:
    camera_from_base, terms = invert(estimate.poses), estimate.terms[estimate.camera_of]

    def link_some(start: int) -> list[Link]:
        links = []
        for source, target in pairs[start : start + PAIRS_AT_ONCE]:
            motion = camera_from_base[target] @ estimate.poses[source]
            both_terms = terms[source], terms[target]
            moments = pair_moments(features[source], features[target], motion, both_terms, level.gate)
            if moments is not None:
                links.append(Link(source, target, level.boldness * moments))
        return links

    return [link for some in parallel_map(link_some, range(0, len(pairs), PAIRS_AT_ONCE)) for link in some]


def _near_kinematics(
    estimate: Estimate, pairs: Sequence[tuple[int, int]], settings: GroundTruthSettings
) -> list[tuple[int, int]]:
    """The pairs whose relative pose has not strayed too far from what the robot reported."""
    if not pairs:
        return []
    sources, targets = np.transpose(pairs)
    reported, found = (invert(poses[targets]) @ poses[sources] for poses in (estimate.kinematic, estimate.poses))
    shift, turn = separation(reported, found)
    is_near = (shift <= settings.max_edge_shift) & (np.degrees(turn) <= settings.max_edge_turn_deg)
    return [pair for pair, near in zip(pairs, is_near, strict=True) if near]


def _camera_fit(hand_eye: Transform, terms: Array, deviations: Array, undetermined: Mask) -> CameraFit:
    groups = [name for name, members in depth_prior.GROUPS.items() if undetermined[members].any()]
    return CameraFit(hand_eye, DepthCorrection.from_vector(terms), float(deviations[0]), groups)
