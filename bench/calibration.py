"""How close `bidcd calibrate` comes to the simulated cameras' mounts and depth, and what that does for ground truth.

    python bench/calibration.py FOLDER [--seeds 5] [--scenes 1]

Bags are rendered into FOLDER once, and reused.
"""

import argparse
from pathlib import Path

import numpy as np
from measure import bidcd

from bidcd.config.cell import Cell
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.geometry.transforms import separation
from bidcd.scenes.info import read_info
from bidcd.sim.d415 import D415
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.workflows.simulate import simulate_scenes
from bidcd.workflows.simulate_board import simulate_board

OPTIONS = SimOptions(views=30)
DISTANCE = 0.4  # at which depth is scored


def calibrate(folder: Path, seed: int) -> list[tuple[float, ...]]:
    """By camera: the mount's error in millimetres and degrees, then depth errors in millimetres."""
    bag, cell_file = folder / f"board_{seed:04d}", folder / f"cell_{seed:04d}.yaml"
    if not bag.exists():
        simulate_board(folder, seed, OPTIONS)
    cell_file.unlink(missing_ok=True)
    (seconds, memory), errors = bidcd("calibrate", bag, "-o", cell_file), []
    cell = Cell.load(cell_file)
    for true in Simulation(seed, OPTIONS).cameras:
        found = cell.cameras[true.name]
        distance, angle = separation(found.mount.parent_from_camera, true.true_parent_from_camera)
        raw, _ = depth_errors(true.sensor, NO_CORRECTION)
        corrected, worst = depth_errors(true.sensor, cell.depth_correction(true.name))
        errors.append((1000 * distance, np.degrees(angle), raw, corrected, worst))
        print(f"seed {seed} {true.name}: {describe(errors[-1])}, in {seconds:.1f} s and {memory:.2f} GB", flush=True)
    return errors


def depth_errors(sensor: D415, correction: DepthCorrection) -> tuple[float, float]:
    """What is left of the planted error over the whole image, in millimetres: its root mean square and its largest."""
    reading = sensor.depth_correction.distort(np.full(sensor.colour.shape, DISTANCE, np.float32), sensor.colour)
    errors = 1000 * np.abs(correction.apply(reading, sensor.colour) - DISTANCE)
    return np.sqrt(np.mean(errors**2)), errors.max()


def describe(errors: tuple[float, ...]) -> str:
    return "mount {:.2f} mm, {:.3f}°; depth {:.2f} mm raw, {:.2f} mm corrected, {:.2f} mm at worst".format(*errors)


def compare_ground_truth(folder: Path, seed: int) -> None:
    bag = folder / f"scene_{seed:04d}"
    if not bag.exists():
        list(simulate_scenes(folder, [seed], OPTIONS))
    for name, options in {"uncalibrated": [], "calibrated": ["--config", folder / f"cell_{seed:04d}.yaml"]}.items():
        bidcd("gt", bag, "-o", folder / name, *options)
        scores = read_info(folder / name / bag.name).accuracy["depth_gt"]
        shares = ", ".join(f"{region} {score['within_2mm']:.1%}" for region, score in scores.items())
        print(f"seed {seed} {name}: within 2 mm: {shares}; MAE {scores['all']['mae_mm']:.2f} mm", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5, help="how many cells to calibrate")
    parser.add_argument("--scenes", type=int, default=1, help="for how many of them to make ground truth")
    arguments = parser.parse_args()
    errors = [error for seed in range(arguments.seeds) for error in calibrate(arguments.folder, seed)]
    print(f"mean: {describe(np.mean(errors, axis=0))}\nworst: {describe(np.max(errors, axis=0))}")
    for seed in range(min(arguments.scenes, arguments.seeds)):
        compare_ground_truth(arguments.folder, seed)
