"""Whether propagation earns its time: nlspn-fast trained alike with and without it.

python bench/completion_ablation.py DIR SCENE... [--steps 1000]
"""

import argparse
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import torch

from bidcd.completion import Completer
from bidcd.completion.networks import Network
from bidcd.learning.model_files import ONNX_FILE, WEIGHTS_FILE
from bidcd.learning.runs import Schedule
from bidcd.workflows.train_completion import DEFAULTS, TrainOptions, train_completion

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("scenes", nargs="+", type=Path)
    parser.add_argument("--steps", type=int, default=1000)
    arguments = parser.parse_args()
    frame = np.zeros((720, 1280, 3), np.uint8), np.ones((720, 1280), np.float32), np.diag([920, 920, 1])
    for steps in (2, 0):
        run, start = arguments.folder / f"steps_{steps}", arguments.folder / f"start_{steps}" / WEIGHTS_FILE
        torch.manual_seed(0)
        Network.new("nlspn-fast", propagation_steps=steps).save(start)
        options = TrainOptions(str(start), schedule=Schedule(arguments.steps, learning_rate=DEFAULTS["nlspn-fast"][2]))
        train_completion(arguments.scenes, run, options)
        fastest = min(timeit.repeat(partial(Completer(run / ONNX_FILE), *frame), number=1, repeat=30))
        print(f"{steps} steps of propagation: {1000 * fastest:.1f} ms a frame at 720p\n")
