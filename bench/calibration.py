"""How close `bidcd calibrate` comes to the simulated cameras' mounts and depth, and what that does for ground truth.

    python bench/calibration.py FOLDER [--seeds 5] [--scenes 1] [--eye-to-hand]

Bags are rendered into FOLDER once, and reused.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measure import bidcd

from bidcd.bags.writer import BagWriter
from bidcd.calibration.cell_file import pose_values
from bidcd.config.cell import Cell, default_cell
from bidcd.config.viewpoints import aim_at
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.geometry.transforms import separation
from bidcd.messages import encoding, topics
from bidcd.scenes.info import read_info
from bidcd.sim.board import HeldBoardSimulation
from bidcd.sim.d415 import D415
from bidcd.sim.driver import as_published, driver_links
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.workflows.simulate import simulate_scenes
from bidcd.workflows.simulate_board import printed_sheet, simulate_board

OPTIONS = SimOptions(views=30)
DISTANCE = 0.4  # metres at which depth is scored


class CameraErrors(NamedTuple):
    mount_mm: float
    mount_deg: float
    raw_depth_mm: float
    corrected_depth_mm: float
    worst_depth_mm: float

    def __str__(self) -> str:
        return (
            f"mount {self.mount_mm:.2f} mm, {self.mount_deg:.3f}°; depth {self.raw_depth_mm:.2f} mm raw, "
            f"{self.corrected_depth_mm:.2f} mm corrected, {self.worst_depth_mm:.2f} mm at worst"
        )


def fixed_camera_options() -> SimOptions:
    """The default cell with one camera, on a stand 0.9 m from the workspace."""
    cell = default_cell()
    base_from_camera = aim_at(cell.workspace.focus, 0.9, 1.1, 0.5)
    mount = {"parent": cell.base_frame, **pose_values(base_from_camera)}
    values = cell.to_values() | {"cameras": {"overhead": {"mount": mount}}}
    return SimOptions(Cell.checked(values, "The bench's cell"))


def record_held_board(bag: Path, seed: int, options: SimOptions) -> None:
    """Write a bag that has the arm's tf and no cell, so nothing tells `calibrate` where the camera is."""
    writer = BagWriter(bag)
    for view in HeldBoardSimulation(seed, options, printed_sheet()):
        arm = options.cell.base_frame, options.cell.robot.flange, view.base_from_flange
        messages = [encoding.tf_message(topics.TF, view.stamp_ns, [arm])]
        for simulated in view.frames:
            messages.append(encoding.tf_message(topics.TF_STATIC, view.stamp_ns, driver_links(simulated.frame.camera)))
            messages += encoding.camera_messages(as_published(simulated.frame), view.stamp_ns)
        writer.append(messages)


def calibrate(folder: Path, seed: int, *, is_eye_to_hand: bool) -> list[CameraErrors]:
    """Calibrate a simulated cell with the command, and measure what is left of each camera's errors."""
    options, prefix = (fixed_camera_options(), "held_") if is_eye_to_hand else (OPTIONS, "")
    bag, cell_file = folder / f"{prefix}board_{seed:04d}", folder / f"{prefix}cell_{seed:04d}.yaml"
    if is_eye_to_hand and not bag.exists():
        record_held_board(bag, seed, options)
    elif not bag.exists():
        simulate_board(folder, seed, options)
    cell_file.unlink(missing_ok=True)
    seconds, memory = bidcd("calibrate", bag, "-o", cell_file)
    cell = Cell.load(cell_file)
    errors = []
    for true in Simulation(seed, options).cameras:
        found = cell.cameras[true.name]
        distance, angle = separation(found.mount.parent_from_camera, true.true_parent_from_camera)
        raw, _ = depth_errors(true.sensor, NO_CORRECTION)
        corrected, worst = depth_errors(true.sensor, cell.depth_correction(true.name))
        errors.append(CameraErrors(1000 * distance, np.degrees(angle), raw, corrected, worst))
        print(f"seed {seed} {true.name}: {errors[-1]}, in {seconds:.1f} s and {memory:.2f} GB", flush=True)
    return errors


def depth_errors(sensor: D415, correction: DepthCorrection) -> tuple[float, float]:
    """Measure what is left of the planted error over the whole image: its root mean square and its largest, in mm."""
    wall = np.full(sensor.colour.shape, DISTANCE, np.float32)
    reading = sensor.depth_correction.distort(wall, sensor.colour)
    errors = 1000 * np.abs(correction.apply(reading, sensor.colour) - DISTANCE)
    return np.sqrt(np.mean(errors**2)), errors.max()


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
    parser.add_argument("--eye-to-hand", action="store_true", help="a fixed camera, and no ground truth")
    arguments = parser.parse_args()
    errors = []
    for seed in range(arguments.seeds):
        errors += calibrate(arguments.folder, seed, is_eye_to_hand=arguments.eye_to_hand)
    print(f"mean: {CameraErrors(*np.mean(errors, axis=0))}")
    print(f"worst: {CameraErrors(*np.max(errors, axis=0))}")
    if not arguments.eye_to_hand:
        for seed in range(min(arguments.scenes, arguments.seeds)):
            compare_ground_truth(arguments.folder, seed)
