"""The simulated D415's speed, and its holes and errors beside the paper's.

python bench/simulator.py [--scenes 12]
"""

import argparse
import time

import numpy as np

from bidcd.geometry.transforms import transform_points
from bidcd.sim.simulation import SimOptions, Simulation

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=12)
    holes, errors, seconds = [], [], 0
    for seed in range(600, 600 + parser.parse_args().scenes):
        start = time.process_time()
        simulation = Simulation(seed, SimOptions(views=2, depth_error=0))
        frames = [simulated for view in simulation for simulated in view.frames]
        seconds += time.process_time() - start
        is_metal = np.array([*(body.material.kind == "metal" for body in simulation.scene.bodies), False])
        for simulated in frames:
            shot = simulated.shot
            points_in_camera = simulated.frame.intrinsics.unproject(shot.true_depth)
            points = transform_points(simulated.true_base_from_camera, points_in_camera)
            inside = simulation.cell.workspace.contains(points)
            holes.append(np.mean(inside & (shot.depth == 0)))
            error = np.where(shot.depth > 0, np.abs(shot.depth - shot.true_depth), np.nan)
            errors.append(error[is_metal[shot.body]])
    on_metal = np.concatenate(errors)
    print(f"{seconds / len(holes):.2f} CPU seconds a frame; holes in the workspace: {np.mean(holes):.1%} of the image")
    print(f"On metal: {np.isnan(on_metal).mean():.1%} missing, {np.mean(on_metal > 0.005):.1%} over 5 mm wrong")
