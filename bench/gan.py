"""The GAN's figures: its errors against the camera's, and whether adapted depth is worth training completion on.

    python bench/gan.py FOLDER [--model M] [--only errors completion] [--tracebot SCENE_001 SCENE_003]

--tracebot fuses two real recordings, trains on the first and scores the second. Whatever is in FOLDER is used again.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
from measure import run_shown

from bidcd.adaptation import Adapter
from bidcd.adaptation.evaluation import ADAPTED, REAL
from bidcd.completion import Completer
from bidcd.learning.grid import smooth_noise
from bidcd.recordings import open_recording, recordings_in
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scoring import Score
from bidcd.workflows.adapt import adapt_scene
from bidcd.workflows.deriving import DerivedScene
from bidcd.workflows.evaluate import evaluate_gan

SCENES = {"fresh": (19_000, 16), "camera": (1000, 16)}  # the first seed, and how many of each layout
COMPLETION_STEPS = 300
COMPLETION_SEEDS = 0, 1, 2
TRACEBOT_STEPS = 500  # suits its 26 frames
BLOB_SIZES_PX = 10, 40
NOISE = 0.0005  # metres
NOISE_SIZE_PX = 6


def simulated(folder, name):
    seed, count = SCENES[name]
    for index, layout in enumerate(("table", "bin")):
        options = "--views", 1, "--format", "folder", "--depth-error", 0, "--layout", layout
        run_shown("simulate", "-o", folder / name, *options, "--seed", seed + 100 * index, "--scenes", count)
    return list(recordings_in([folder / name]))


def error_rows(name, model, paths):
    """Print the whole evaluation, and return its figures on parts as rows of the summary."""
    evaluation = evaluate_gan(Adapter(model), [open_recording(path) for path in paths])
    print(evaluation.table(), end="\n\n")
    real, fake = evaluation.tallies[REAL], evaluation.tallies[ADAPTED]
    shares = {
        "holes on parts": [tally.hole_share("parts") for tally in (real, fake)],
        "readings on parts over 5 mm wrong": [tally.gross["parts"].share for tally in (real, fake)],
    }
    rows = []
    for what, (real_share, fake_share) in shares.items():
        rows.append(f"{name}, {what}: {fake_share:.1%} against {real_share:.1%}, {fake_share / real_share:.2f} times")
    erased = f"erased objects of {real.objects}: {fake.erased} against {real.erased}"
    return [*rows, f"{name}, {erased}; e_med {fake.e_med_mm:.2f} mm"]


def with_random_holes(source, output):
    """Copy a scene with noisy exact depth, which has as many holes as the camera left but in random blobs."""
    recording = open_recording(source)
    rng = np.random.default_rng(list(source.name.encode()))
    writer = DerivedScene(recording, output, replaces=[Layer.DEPTH])
    for frame in recording:
        exact = recording.truth.read(Layer.DEPTH_TRUE, frame.id)
        blobs = sum(smooth_noise(exact.shape, size, rng) for size in BLOB_SIZES_PX)
        noisy = (exact + NOISE * smooth_noise(exact.shape, NOISE_SIZE_PX, rng)).round(3)
        hole_share = np.mean(frame.depth == 0)
        is_read = (blobs > np.quantile(blobs, hole_share)) & (exact > 0)
        writer.add_frame(frame)
        writer.add_image(Layer.DEPTH, frame.id, noisy * is_read)
    writer.finish({})


def completion_error(folder, data, seed):
    """Train completion from scratch on one kind of raw depth, and give its mean error on fresh parts, in mm."""
    run = folder / f"completion_{data}_{seed}"
    if not (run / "model.onnx").exists():
        schedule = "--steps", COMPLETION_STEPS, "--save-every", COMPLETION_STEPS, "--seed", seed
        run_shown("train", "completion", folder / data, "-o", run, "--from-scratch", *schedule)
    completer = Completer(run)
    score = Score()
    for scene in map(SceneFolder, recordings_in([folder / "fresh"])):
        for frame in scene:
            truth = scene.read(Layer.DEPTH_TRUE, frame.id)
            score += Score.of(completer.complete_frame(frame).depth, truth, scene.parts_mask(frame.id))
    return score.mae_mm


def completion_rows(folder, model):
    """Train on the same scenes with three kinds of raw depth. Training's own augmentation is added to each."""
    makers = {"random_holes": with_random_holes, "adapted": lambda *paths: adapt_scene(*paths, model=model)}
    for source, (name, make) in product(simulated(folder, "camera"), makers.items()):
        if not (folder / name / source.name).exists():
            make(source, folder / name / source.name)
    errors = {data: [completion_error(folder, data, seed) for seed in COMPLETION_SEEDS] for data in (*makers, "camera")}
    random_holes, adapted, camera = (np.mean(by_seed) for by_seed in errors.values())
    rows = []
    for data, by_seed in errors.items():
        rows.append(f"Completion from {data}: {np.mean(by_seed):.2f} mm on parts; by seed {np.round(by_seed, 2)}")
    gap_closed = (random_holes - adapted) / (random_holes - camera)
    return [*rows, f"Adapted depth goes {gap_closed:.0%} of the way to the camera's own"]


def tracebot_rows(folder, recordings):
    for recording in recordings:
        run_shown("gt", recording, "-o", folder / "tracebot")
    learned, scored = (folder / "tracebot" / recording.name for recording in recordings)
    run_shown("train", "gan", "--real", learned, "-o", folder / "tracebot_gan", "--steps", TRACEBOT_STEPS)
    return error_rows("TraceBot (real)", folder / "tracebot_gan", [scored])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="sim-d415")
    parser.add_argument("--only", nargs="*", choices=["errors", "completion"], default=["errors", "completion"])
    parser.add_argument("--tracebot", type=Path, nargs=2)
    arguments = parser.parse_args()
    fresh = simulated(arguments.folder, "fresh") if arguments.only else []
    rows = error_rows("Simulated", arguments.model, fresh) if "errors" in arguments.only else []
    if "completion" in arguments.only:
        rows += completion_rows(arguments.folder, arguments.model)
    if arguments.tracebot:
        rows += tracebot_rows(arguments.folder, arguments.tracebot)
    print(*rows, sep="\n")
