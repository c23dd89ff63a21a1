"""The whole loop on real recordings, with default settings: fuse some, fine-tune on them, and complete another.

python bench/completion_loop.py DIR --train SCENE... --score SCENE [--model M]

The scored scene needs depth_true/ and mask_objects/. The training scenes' own are removed before they are fused.
"""

import argparse
import shutil
import time
from pathlib import Path

from bidcd.completion import Completer
from bidcd.recordings import open_recording
from bidcd.scenes.layout import Layer
from bidcd.workflows.evaluate import evaluate_model
from bidcd.workflows.groundtruth import make_ground_truth
from bidcd.workflows.train_completion import TrainOptions, train_completion

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--train", nargs="+", type=Path, required=True)
    parser.add_argument("--score", type=Path, required=True)
    parser.add_argument("--model", default="nlspn-fast")
    arguments = parser.parse_args()
    truth_layers = shutil.ignore_patterns(Layer.DEPTH_TRUE, Layer.MASK_OBJECTS)
    fused = []
    for scene in arguments.train:
        if not (recorded := arguments.folder / "recorded" / scene.name).exists():
            shutil.copytree(scene, recorded, ignore=truth_layers)
        fused.append(make_ground_truth(recorded, arguments.folder / "dataset").path)

    run = arguments.folder / "-".join([arguments.model, *(path.name for path in fused)])
    started = time.monotonic()
    train_completion(fused, run, TrainOptions(arguments.model))
    print(f"Fine-tuning took {(time.monotonic() - started) / 60:.1f} minutes. On {arguments.score.name}:")
    scored = [open_recording(arguments.score, needs_poses=False)]
    before, after = (evaluate_model(Completer(model), scored) for model in (arguments.model, run))
    print(after.table({"before fine-tuning": before}))
