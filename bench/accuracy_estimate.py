"""How well the accuracy that `bidcd gt` estimates without truth follows the true one.

    python bench/accuracy_estimate.py SCENE... [--fit]

The scenes are results of `bidcd gt` that hold their truth, such as those that groundtruth.py leaves.
With --fit, it prints the weights for `bidcd.groundtruth.accuracy.LOG_ODDS` that suit them.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from truth_scores import share, tally

from bidcd.groundtruth.accuracy import LOG_ODDS, part_features, sample_parts
from bidcd.groundtruth.labelling import Labels
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scoring import is_close

FRAMES = 8  # of each scene


def stored_labels(scene, frame_id):
    frame = scene.frame(frame_id)
    return Labels(
        id=frame_id,
        base_from_camera=frame.pose,
        depth_corrected=frame.depth,
        depth_clean=scene.read(Layer.DEPTH_CLEAN, frame_id),
        depth_gt=scene.read(Layer.DEPTH_GT, frame_id),
        support=scene.read(Layer.GT_SUPPORT, frame_id),
        in_workspace=scene.read(Layer.MASK_WORKSPACE, frame_id),
        is_part=scene.read(Layer.MASK_PARTS, frame_id),
    )


def print_fitted_weights(scenes):
    features, is_right = [], []
    for scene in scenes:
        for frame_id in scene.spread_ids(FRAMES):
            labels = stored_labels(scene, frame_id)
            rows, columns = sample_parts(labels)
            errors = np.abs(labels.depth_gt - scene.read(Layer.DEPTH_TRUE, frame_id))
            features.append(part_features(labels, rows, columns, scene.info.voxel, scene.info.method))
            is_right.append(is_close(errors[rows, columns]))
    weights = logistic_regression(np.concatenate(features), np.concatenate(is_right))
    print(dict(zip(LOG_ODDS, weights.round(2).tolist(), strict=True)))


def logistic_regression(features, outcomes):
    def cross_entropy(weights):
        log_odds = features @ weights
        loss = np.mean(np.logaddexp(0, log_odds) - outcomes * log_odds)
        gradient = (expit(log_odds) - outcomes) @ features / len(outcomes)
        return loss, gradient

    return minimize(cross_entropy, np.zeros(features.shape[1]), jac=True).x


def print_comparison(scenes):
    estimated = np.array([scene.quality.estimate.parts_within_2mm for scene in scenes])
    true = np.array([share(tally(scene, Layer.DEPTH_GT, scene.workspace), "parts") for scene in scenes])
    for scene, estimate, truth in zip(scenes, estimated, true, strict=True):
        print(f"{scene.path}: estimated {estimate:.1%}, true {truth:.1%}")
    errors = 100 * (estimated - true)
    print(f"Correlation {np.corrcoef(estimated, true)[0, 1]:.2f} over {len(scenes)} scenes")
    print(f"Points off: {np.abs(errors).mean():.1f} on average, from {errors.min():+.1f} to {errors.max():+.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", type=Path, nargs="+")
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    scenes = list(map(SceneFolder, arguments.scenes))
    if arguments.fit:
        print_fitted_weights(scenes)
    else:
        print_comparison(scenes)
