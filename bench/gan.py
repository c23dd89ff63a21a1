"""The GAN's figures: each preservation loss, and whether adapted depth is better to train completion on.

    python bench/gan.py FOLDER [--only losses completion] [--camera SCENE]

--camera also trains against that recording, as a bag, and compares the holes. Whatever is in FOLDER is used again.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from measure import as_bag, shown

from bidcd.adaptation import Adapter
from bidcd.adaptation.evaluation import HOLE_SIZES, REAL, UNCHANGED, Case, Tally
from bidcd.completion import Completer
from bidcd.learning.grid import smooth_noise
from bidcd.recordings import open_recording, recordings_in
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.workflows.adapt import adapt_scene
from bidcd.workflows.deriving import DerivedScene

SIDES = {"real": (0, "bag"), "synthetic": (100, "folder")}  # first seed, and format
COMPLETION_STEPS = 600


def simulate(folder):
    for name, (seed, form) in SIDES.items():
        options = "-o", folder / name, "--views", 2, "--format", form, "--depth-error", 0
        shown("simulate", *options, "--seed", seed, "--scenes", 24)
        shown("simulate", *options, "--seed", seed + 50, "--scenes", 4, "--layout", "bin")
    options = "-o", folder / "held_out", "--views", 2, "--format", "folder", "--depth-error", 0
    shown("simulate", *options, "--seed", 200, "--scenes", 8)


def train(folder, name, *options, real="real"):
    if not (folder / name / "model.onnx").exists():
        sides = "--real", folder / real, "--synthetic", folder / "synthetic"
        shown("train", "gan", *sides, "-o", folder / name, *options)
    return folder / name


def gross_errors(folder):
    """Of the readings on parts, the share that is over 5 mm wrong."""
    adapt, wrong = Adapter(folder / "surface"), {"camera": [], "adapted": []}
    for scene in map(SceneFolder, recordings_in([folder / "held_out"])):
        for frame in scene:
            exact, is_part = (scene.read(layer, frame.id) for layer in (Layer.DEPTH_TRUE, Layer.MASK_OBJECTS))
            for name, depth in zip(wrong, (frame.depth, adapt(frame.rgb, exact, frame.intrinsics)), strict=True):
                wrong[name].append(np.abs(depth - exact)[is_part & (depth > 0)] > 0.005)
    print("Over 5 mm wrong on parts:", *(f"{name} {np.concatenate(flags).mean():.1%}" for name, flags in wrong.items()))


def with_random_holes(source, output):
    """As many holes as the camera left, in blobs anywhere, and noise of half a millimetre."""
    recording, rng = open_recording(source), np.random.default_rng(source.name.encode()[-1])
    writer = DerivedScene(recording, output, replaces=[Layer.DEPTH])
    for frame in recording:
        exact = recording.truth.read(Layer.DEPTH_TRUE, frame.id)
        blobs = sum(smooth_noise(exact.shape, size, rng) for size in (10, 40))
        noisy = (exact + 0.0005 * smooth_noise(exact.shape, 6, rng)).round(3)
        writer.add_frame(frame)
        writer.add_image(Layer.DEPTH, frame.id, noisy * (blobs > np.quantile(blobs, np.mean(frame.depth == 0))))
    writer.finish({})


def compare_training_data(folder):
    """The same scenes three ways. Training's own augmentation, which has holes too, is added to each."""
    for source in recordings_in([folder / "synthetic"]):
        for name, make in (("adapted", adapt_scene), ("random_holes", with_random_holes)):
            if not (folder / name / source.name).exists():
                make(source, folder / name / source.name)
    for name in ("random_holes", "adapted", "synthetic"):  # the last has the simulated camera's own depth
        if not ((run := folder / f"completion_{name}") / "model.onnx").exists():
            shown("train", "completion", folder / name, "-o", run, "--from-scratch", "--steps", COMPLETION_STEPS)
        shown("evaluate", folder / "held_out", "--model", run)


def holes(frames):
    tally, at_left = Tally(), []
    for frame in frames:
        at_left.append(np.mean(frame.depth[:, : frame.intrinsics.width // 10] == 0))
        everywhere = np.ones(frame.depth.shape, bool)
        tally.add(frame.depth, Case(frame.rgb, dict.fromkeys((REAL, UNCHANGED), frame.depth), everywhere, None))
    shares = tally.holes["all"] / tally.holes["all"].sum()
    sizes = ", ".join(f"{size} {share:.0%}" for size, share in zip(HOLE_SIZES, shares, strict=True))
    return f"{tally.hole_share('all'):.1%} holes, {np.mean(at_left):.1%} in the leftmost tenth; by size: {sizes}"


def redrawn(frames, depth_of):
    return [replace(frame, depth=depth_of(frame.rgb, frame.depth, frame.intrinsics)) for frame in frames]


def compare_camera(folder, recording):
    """Holes depend on the scene, so only the recording's own, with its holes filled, can match the camera's."""
    if not (folder / "camera").exists():
        as_bag(recording, folder / "camera")
    run = train(folder, "camera_gan", real="camera")
    print(f"{recording.name}: {holes(recording)}")
    held_out = map(open_recording, recordings_in([folder / "held_out"]))
    exact = [frame for scene in held_out for frame in scene.read_exact(scene.ids)]
    complete = Completer()
    filled = redrawn(recording, lambda *images: complete(*images).depth)
    for (name, frames), model in product({"its own scene": filled, "held out": exact}.items(), ("sim-d415", run)):
        print(f"{name}, {model}: {holes(redrawn(frames, Adapter(model)))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="*", default=["losses", "completion"])
    parser.add_argument("--camera", type=open_recording)
    arguments = parser.parse_args()
    simulate(folder := arguments.folder)
    for kind in ("surface", "none", "paper") if "losses" in arguments.only else ():
        run = train(folder, kind, "--preservation", kind)
        shown("evaluate", folder / "held_out", "--model", run, "-o", folder / f"pictures_{kind}")
    if "losses" in arguments.only:
        gross_errors(folder)
    if "completion" in arguments.only:
        compare_training_data(folder)
    if arguments.camera:
        compare_camera(folder, arguments.camera)
