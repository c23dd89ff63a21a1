"""Random changes to a training sample: what real cameras do and the simulator does not."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.completion.samples import Sample
from bidcd.geometry.arrays import Array, Depth, Mask, Rgb
from bidcd.learning.grid import smooth_noise
from bidcd.learning.image_encoder import FEATURE_STRIDE


def augmented(sample: Sample, rng: Generator) -> Sample:
    # Stereo shadows fall to one side, so mirroring left to right stands for the rarer, opposite build.
    for axis, chance in ((0, 0.25), (1, 0.25)):
        if rng.random() < chance:
            sample = sample.flipped(axis)
    if rng.random() < 0.12:
        sample = _from_a_better_camera(sample, rng)
    depth, truth = sample.depth, sample.truth
    if rng.random() < 0.3:  # no real table is a plane, and no real camera sees it as one
        bow = 1 + smooth_noise(depth.shape, rng.uniform(50, 150), rng) * np.float32(rng.uniform(0, 1.5) / sample.focal)
        depth, truth = depth * bow, truth * bow
    if rng.random() < 0.12:
        fold = _folds(depth.shape, sample.focal, rng)
        depth, truth = depth * fold, truth * fold
    if rng.random() < 0.08:
        ripple = smooth_noise(depth.shape, rng.uniform(2, 8), rng) * np.float32(rng.uniform(0, 0.8) / sample.focal)
        depth = depth * (1 + ripple)
    if rng.random() < 0.08:
        depth = _with_phantoms(depth, sample.is_part, rng)
    depth = depth * ~_lost(sample.is_part, rng)
    if rng.random() < 0.05 and truth.any():  # partly too near for the matcher's search
        depth = _with_false_matches(depth * (truth > np.quantile(truth[truth > 0], rng.uniform(0.05, 0.5))), rng)
    elif rng.random() < 0.05:
        depth = _with_false_matches(depth, rng)
    if rng.random() < 0.15:  # imperfect alignment with colour
        depth = np.roll(depth, rng.integers(-2, 3, 2), (0, 1))
    rgb = sample.rgb
    if rng.random() < 0.08:
        rgb, unlit = _printed_on(sample, rng)
        depth = depth * ~(unlit | _spots(depth.shape, rng))
    return replace(sample, rgb=_recoloured(rgb, rng), depth=depth, truth=truth)


def overlaid(back: Sample, front: Sample, rng: Generator) -> Sample:
    """Part of `front`, shrunk towards the camera, before `back`: a gripper, a shelf's edge, a table above the floor."""
    shape = back.depth.shape
    outline = smooth_noise(shape, rng.uniform(40, 150), rng) if rng.random() < 0.5 else _ramp(shape, rng) / shape[0]
    too_near = rng.random() < 0.15  # to be measured, as a finger or a cable is
    clear_share = rng.uniform(0.75, 0.98) if too_near else rng.uniform(0.3, 0.9)
    if too_near and rng.random() < 0.5:
        outline = -np.abs(outline - np.median(outline))
    covered = (outline > np.quantile(outline[::4, ::4], clear_share)) & (front.truth > 0)
    if not (both := covered & (back.truth > 0)).any():
        return back
    scale = np.float32(rng.uniform(0.25, 0.95) * np.percentile(back.truth[both] / front.truth[both], 5))
    shadow = np.zeros_like(covered)
    width = int(rng.integers(1, 25))
    shadow[:, :-width] = covered[:, width:] & ~covered[:, :-width]
    if rng.random() < 0.3:  # with a projector on the other side, as structured light has
        shadow[:, width:] |= covered[:, :-width] & ~covered[:, width:]
    rim = covered & (cv2.erode(covered.view(np.uint8), None, iterations=int(rng.integers(4))) == 0)
    lost = shadow | rim | _spots(shape, rng)
    depth = np.where(covered, front.depth * scale * (not too_near), back.depth) * ~lost
    return replace(
        back,
        rgb=np.where(covered[..., None], front.rgb, back.rgb),
        depth=_with_false_matches(depth, rng) if too_near and rng.random() < 0.3 else depth,
        truth=np.where(covered, front.truth * scale, back.truth),
        is_part=np.where(covered, front.is_part, back.is_part),
        is_inferred=np.where(covered, front.is_inferred, back.is_inferred),
        features=_overlaid_features(back.features, front.features, covered),
    )


def _overlaid_features(back: Array | None, front: Array | None, covered: Mask) -> Array | None:
    if back is None or front is None:
        return None
    return np.where(covered[FEATURE_STRIDE // 2 :: FEATURE_STRIDE, FEATURE_STRIDE // 2 :: FEATURE_STRIDE], front, back)


def _ramp(shape: tuple[int, ...], rng: Generator) -> Array:
    """The signed distance in pixels from a random line across the image."""
    angle, (rows, columns) = rng.uniform(0, 2 * np.pi), np.indices(shape, np.float32, sparse=True)
    row, column = rng.uniform(0, shape)
    return np.asarray((rows - row) * np.sin(angle) + (columns - column) * np.cos(angle), np.float32)


def _folds(shape: tuple[int, ...], focal: float, rng: Generator) -> Array:
    """A factor on depth that bends the scene up or down along a line or two, as a tote's walls rise from its floor."""
    nearness = np.ones(shape, np.float32)
    for _ in range(rng.integers(1, 3)):
        beyond, rounding = _ramp(shape, rng), np.float32(rng.uniform(0, 20))
        nearness += (np.hypot(beyond, rounding) + beyond) * np.float32(rng.uniform(-0.4, 1) / focal)
    return np.asarray(1 / np.maximum(nearness, np.float32(0.5)))


def _from_a_better_camera(sample: Sample, rng: Generator) -> Sample:
    """With little noise or none, so that smoothness does not come to mean a mirror image."""
    error = sample.depth - sample.truth
    is_noise = (np.abs(error) < 0.01 * sample.truth) | ((sample.truth > 0) & ~sample.is_part & (rng.random() < 0.5))
    left = np.float32(max(rng.uniform(-0.5, 0.6), 0)) * np.clip(error, -0.002, 0.002) * (sample.depth > 0)
    cleaner = np.round(sample.truth + left, rng.choice([3, 4, 6]))
    return replace(sample, depth=np.where(is_noise, cleaner, sample.depth))


def _with_phantoms(depth: Depth, is_part: Mask, rng: Generator) -> Depth:
    """Patches on parts read as a reflection does: mostly too far."""
    patches = is_part & (smooth_noise(depth.shape, rng.uniform(4, 14), rng) > rng.uniform(0.7, 1.6))
    shift = np.clip(0.6 + smooth_noise(depth.shape, 30, rng), -1.5, 3) * np.float32(rng.uniform(0.01, 0.1))
    rim = cv2.dilate(patches.view(np.uint8), None, iterations=int(rng.integers(3))) > 0
    return np.where(patches, depth * (1 + shift), depth * ~rim)


def _with_false_matches(depth: Depth, rng: Generator) -> Depth:
    """Where the true match is out of the search range, islands of any other depth appear."""
    if not (readings := depth[depth > 0]).size:
        return depth
    islands = (depth == 0) & (smooth_noise(depth.shape, rng.uniform(2.5, 7), rng) > rng.uniform(0.5, 2.2))
    count, labels = cv2.connectedComponents(islands.view(np.uint8))
    return np.where(islands, (np.median(readings) * rng.uniform(0.8, 2.2, count)).astype(np.float32)[labels], depth)


def _lost(is_part: Mask, rng: Generator) -> Mask:
    lost, columns = np.zeros_like(is_part), is_part.shape[1]
    if rng.random() < 0.12:  # glare
        lost |= is_part & (smooth_noise(lost.shape, rng.uniform(5, 30), rng) > rng.uniform(-0.3, 1.2))
    if rng.random() < 0.1:
        lost |= smooth_noise(lost.shape, rng.uniform(1, 25), rng) > rng.uniform(0.3, 1.8)
    if rng.random() < 0.7:  # often, or every hole would come to mean glass
        lost |= _spots(lost.shape, rng)
    if rng.random() < 0.12:  # the band that only one imager sees
        lost[:, :: rng.choice([1, -1])][:, : rng.integers(1, columns // 3)] = True
    if rng.random() < 0.05:  # cracks from aligning depth to a finer colour image
        lost[:: rng.integers(3, 12)] = lost[:, :: rng.integers(3, 12)] = True
    return lost


def _spots(shape: tuple[int, ...], rng: Generator) -> Mask:
    """Holes that say nothing of what is there, as glare makes. In several shapes, or the shape would give them away."""
    spots = np.zeros(shape, np.uint8)
    for row, column, height, width in rng.integers((0, 0, 4, 4), (*shape, 52, 52), (rng.integers(1, 5), 4)).tolist():
        box = (column, row), (width, height), rng.choice([0, rng.uniform(0, 180)])
        if rng.random() < 0.5:
            cv2.ellipse(spots, box, 1, cv2.FILLED)
        else:
            cv2.fillConvexPoly(spots, cv2.boxPoints(box).astype(np.int32), 1)
    return spots.view(bool)


def _printed_on(sample: Sample, rng: Generator) -> tuple[Rgb, Mask]:
    """Labels, tape and pictures, which look like things but are flat. Also gives where ink may hide the dots."""
    ink, size = np.zeros((*sample.depth.shape, 4), np.uint8), 3 * 10 ** rng.random()
    turn, is_tiled = rng.uniform(0, 90), rng.random() < 0.5
    count = min(int(rng.uniform(0.1, 3) * sample.depth.size / (2 * size) ** 2), 300)
    for x, y in rng.uniform(0, sample.depth.shape[::-1], (count, 2)):
        box = (x, y), tuple(2 * size * rng.lognormal(0, 0.4, 2)), turn if is_tiled else rng.uniform(0, 90)
        corners = cv2.boxPoints(box)[: 3 if rng.random() < 0.3 else 4]
        colour = 255 * rng.beta(0.6, 0.6, 3 if rng.random() < 0.7 else 1) * np.ones(3)
        cv2.fillConvexPoly(ink, corners.astype(np.int32), (*colour, 255), cv2.LINE_AA)
    ink *= ~sample.is_part[..., None]
    rgb = cv2.add(ink[..., :3], (sample.rgb * (1 - ink[..., 3:] / np.float32(255))).astype(np.uint8))
    return np.asarray(rgb), (ink[..., 3] > 127) & (ink[..., :3].max(axis=2) < rng.uniform(-60, 60))


def _recoloured(rgb: Rgb, rng: Generator) -> Rgb:
    mix = np.eye(3)[rng.permutation(3)] if rng.random() < 0.4 else np.eye(3)
    saturation = rng.uniform(0.3, 1.3)
    mix = (saturation * mix + (1 - saturation) / 3) * rng.lognormal(0, 0.2) * rng.lognormal(0, 0.04, (3, 1))
    curve = 255 * (np.arange(256) / 255) ** rng.lognormal(0, 0.25)
    rgb = cv2.LUT(cv2.transform(rgb, mix), curve.round().astype(np.uint8))
    if rng.random() < 0.25:  # uneven light
        gain = 1 + smooth_noise(rgb.shape[:2], rng.uniform(80, 250), rng) * np.float32(rng.uniform(0, 0.15))
        rgb = cv2.multiply(rgb, cv2.merge([gain] * 3), dtype=cv2.CV_8U)
    if rng.random() < 0.01:  # the light is off
        rgb = rgb // np.uint8(rng.integers(16, 256))
    if rng.random() < 0.15:
        rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.4, 0.9))
    if rng.random() < 0.2:
        noise = rng.standard_normal(rgb.shape, np.float32) * np.float32(rng.uniform(1, 5))
        rgb = cv2.add(rgb, noise, dtype=cv2.CV_8U)
    return np.asarray(rgb)
