"""Completion on real frames, which have no truth: cut patches out of the depth, and see how they come back.

python bench/completion_real.py SCENE... [--model M] [--pictures DIR]
"""

import argparse
import math
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from bidcd.completion import Completer
from bidcd.completion.evaluation import CompletionCase, fill_plainly
from bidcd.completion.speckles import without_speckles
from bidcd.learning.grid import fill_nearest
from bidcd.scenes.folder import SceneFolder

FRAMES, CUTS, PATCHES = 8, 32, 12  # per scene: frames, cut images made from them, and patches in each
MAX_RANGE = 1.2


def navier_stokes(depth):
    # OpenCV's float inpainting is tuned to values of the size of 8-bit ones.
    return cv2.inpaint(1000 * depth, (depth == 0).view(np.uint8), 5, cv2.INPAINT_NS) / 1000


def patches(shape, rng):
    """Mark random rectangles with sides of 2–6% of the image's width."""
    cut = np.zeros(shape, bool)
    for height, width in (shape[1] * rng.uniform(0.02, 0.06, (PATCHES, 2))).astype(int):
        top, left = rng.integers((shape[0] - height, shape[1] - width))
        cut[top : top + height, left : left + width] = True
    return cut


def good_pixels(depth):
    """Mark the readings that are in range, and around which those within three pixels span less than 10 mm."""
    window = np.ones((7, 7), np.uint8)
    spread = cv2.dilate(depth, window) - cv2.erode(np.where(depth > 0, depth, np.float32(99)), window)
    return without_speckles(depth) & (depth < MAX_RANGE) & (spread < 0.01)


def measure(scene, complete, pictures=None):
    """Give each method's errors in the patches and how far good pixels move, in mm, and the shares of holes."""
    rng, errors, moves = np.random.default_rng(0), defaultdict(list), []
    stride = math.ceil(len(scene) / FRAMES)
    frames = [scene.frame(frame_id) for frame_id in scene.ids[::stride]]
    holes = []
    for frame in frames:
        whole = complete(frame.rgb, frame.depth, frame.intrinsics)
        moves.append(np.abs(whole.depth - frame.depth)[good_pixels(frame.depth)])
        holes.append([np.mean(frame.depth == 0), np.isnan(whole.trusted()).mean()])
        if pictures:
            picture = CompletionCase(
                frame.rgb, frame.depth, frame.depth, None, whole, fill_plainly(frame.depth)
            ).picture()
            cv2.imwrite(str(pictures / f"{scene.path.name}_{frame.id:06d}.jpg"), picture[..., ::-1])
        for _ in range(CUTS // FRAMES):
            cut = patches(frame.depth.shape, rng)
            depth = frame.depth * ~cut
            scored = cut & without_speckles(frame.depth) & (frame.depth < MAX_RANGE)
            for name, filled in {
                "nearest pixel": fill_nearest(depth, depth > 0)[0],
                "Navier-Stokes": navier_stokes(depth),
                "completed": complete(frame.rgb, depth, frame.intrinsics).depth,
            }.items():
                errors[name].append(np.abs(filled - frame.depth)[scored])
    errors_mm = {name: 1000 * np.concatenate(parts) for name, parts in errors.items()}
    return errors_mm, 1000 * np.concatenate(moves), np.mean(holes, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="+", type=SceneFolder)
    parser.add_argument("--model", default="nlspn-fast")
    parser.add_argument("--pictures", type=Path)
    arguments = parser.parse_args()
    completer = Completer(arguments.model)
    for scene in arguments.scenes:
        errors, moves, (raw_holes, holes) = measure(scene, completer, arguments.pictures)
        print(f"{scene.path.name}: {raw_holes:.1%} holes in raw depth, and {holes:.1%} in the default output")
        print(f"  {np.mean(moves == 0):.1%} of good pixels are untouched; the mean move is {moves.mean():.2f} mm")
        for name, error in errors.items():
            print(f"  {name:<14} MAE {error.mean():.2f} mm, median {np.median(error):.2f} mm")
