"""Whether confidence means what it says, and what each threshold lets through.

python bench/completion_confidence.py SCENE... [--model M] [--split validation]

Only filled and corrected pixels are counted. The scenes need exact truth.
"""

import argparse
from collections import defaultdict
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from bidcd.completion import Completer, Source
from bidcd.completion.result import CONFIDENCE_TOLERANCE
from bidcd.recordings import open_recording, recordings_in
from bidcd.scenes.splits import split_of
from bidcd.workflows.evaluate import cases, completion_case

NEAR = 0.2  # nearer than any simulated camera is aimed
FAR = 0.7  # beyond it, confidence stands for a wider tolerance


def invented_pixels(completer, recordings):
    """Collect (2, N) confidence and error for each kind of frame. A positive error is too far."""
    found = defaultdict(list)
    for recording in recordings:
        for _, case in cases(partial(completion_case, completer), recording):
            result = case.completion
            invented = (result.source > Source.MEASURED) & (case.truth > 0) & (case.truth < FAR)
            pixels = np.stack([result.confidence[invented], (result.depth - case.truth)[invented]])
            found["all frames"].append(pixels)
            if np.any((case.truth > 0) & (case.truth < NEAR)):
                found[f"with something nearer than {NEAR} m"].append(pixels)
    return {name: np.hstack(parts) for name, parts in found.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="+", type=Path)
    parser.add_argument("--model", default="nlspn-fast")
    parser.add_argument("--split")
    arguments = parser.parse_args()
    paths = [path for path in recordings_in(arguments.scenes) if arguments.split in (None, split_of(path.name))]
    by_kind = invented_pixels(Completer(arguments.model), map(open_recording, paths))
    for name, (confidence, error) in by_kind.items():
        print(name)
        is_right, is_too_far = np.abs(error) <= CONFIDENCE_TOLERANCE, error > CONFIDENCE_TOLERANCE
        for low, high in pairwise((0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 1.01)):
            band = (confidence >= low) & (confidence < high)
            print(f"  said {confidence[band].mean():.3f}, right {is_right[band].mean():.3f}")
        for threshold in (0.3, 0.5, 0.7, 0.9, 0.98):
            passed = confidence >= threshold
            print(f"  at {threshold}: {passed.mean():.1%} pass, {is_too_far[passed].mean():.2%} of them too far")
