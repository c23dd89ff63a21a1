"""Ground truth on clear parts beside the raw camera, through `bidcd gt` with its default settings.

    python bench/clear_parts.py FOLDER [SCENE ...] [--seeds 21 22]

Each SCENE is a scene folder with depth_true and mask_objects, such as a TraceBot recording. Each seed is a simulated
table with open jars, on which only the jars are scored. Results and simulations are written into FOLDER.
"""

import argparse
import shutil
from pathlib import Path

import cv2
import numpy as np
from measure import bidcd

from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scenes.writer import SceneWriter
from bidcd.sim.simulation import SimOptions, Simulation

OPTIONS = SimOptions(views=13, clear_share=0.4)
TOLERANCE = 0.005  # metres
RING_PX = 3, 20  # around the parts, where a fat hull shows
TABLE_RING_PX = 40, 120
PLANE_FIT_ROUNDS = 5
MAX_RESIDUAL = 3  # in median residuals


def simulated_scene(seed, folder):
    """Give the scene folder of a seed, in which only the jars count as objects. It is simulated if it is missing."""
    path = folder / f"jars_{seed}"
    if not path.exists():
        simulation = Simulation(seed, OPTIONS)
        writer = SceneWriter(path)
        jars = [index for index, body in enumerate(simulation.scene.bodies) if body.material.kind == "clear"]
        for simulated in (frame for view in simulation for frame in view.frames):
            writer.add_frame(simulated.frame)
            writer.add_image(Layer.DEPTH_TRUE, simulated.frame.id, simulated.shot.true_depth)
            writer.add_image(Layer.MASK_OBJECTS, simulated.frame.id, np.isin(simulated.shot.body, jars))
        writer.finish({})
    return path


def ring(mask, nearest, farthest):
    distance = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return (distance >= nearest) & (distance <= farthest)


def table_depth(frame, depth, parts):
    """Fit a plane to the table around the parts, and give its depth. It serves where truth covers only the parts."""
    rays = frame.intrinsics.rays
    around = ring(parts, *TABLE_RING_PX) & (depth > 0)
    around &= np.arange(len(depth))[:, None] > np.nonzero(parts)[0].mean()  # higher up, the table may end
    kept = around
    for _ in range(PLANE_FIT_ROUNDS):
        coefficients, *_ = np.linalg.lstsq(rays[kept], 1 / depth[kept], rcond=None)
        inverse_depth = rays @ coefficients
        plane = 1 / np.maximum(inverse_depth, 1e-3)
        residuals = np.abs(plane - depth)
        kept = around & (residuals <= MAX_RESIDUAL * np.median(residuals[around]))
    return plane


def figures(source, read_depth):
    errors, holes, too_near = [], [], []
    for frame in source:
        truth = source.read(Layer.DEPTH_TRUE, frame.id)
        parts = source.read(Layer.MASK_OBJECTS, frame.id)
        depth = read_depth(frame.id)
        outside = ring(parts, *RING_PX)
        errors.append(np.abs(depth - truth)[parts & (depth > 0)])
        holes.append(depth[parts] == 0)
        if truth[outside].any():
            is_too_near = depth < truth - TOLERANCE
        else:
            is_too_near = depth < table_depth(frame, depth, parts) - TOLERANCE
        too_near.append((is_too_near & (depth > 0))[outside])
    errors, holes, too_near = map(np.concatenate, (errors, holes, too_near))
    return (
        f"mean error {1000 * errors.mean():5.1f} mm, within 5 mm {np.sum(errors < TOLERANCE) / len(holes):5.1%}, "
        f"holes {holes.mean():5.1%}, too near outside {too_near.mean():5.1%}"
    )


def compare(path, folder):
    output = folder / "ours" / path.name
    shutil.rmtree(output, ignore_errors=True)
    seconds, memory = bidcd("gt", path, "-o", output.parent)
    source, result = SceneFolder(path), SceneFolder(output)
    print(f"{path.name}: {len(source)} frames, {seconds:.0f} s, {memory:.1f} GB", end=", ")
    print(result.verdict, *result.quality.findings)
    print("  raw ", figures(source, lambda frame_id: source.read(Layer.DEPTH, frame_id)))
    print("  ours", figures(source, lambda frame_id: result.read(Layer.DEPTH_GT, frame_id)), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("scenes", type=Path, nargs="*")
    parser.add_argument("--seeds", type=int, nargs="*", default=[21, 22])
    arguments = parser.parse_args()
    for scene in arguments.scenes:
        compare(scene, arguments.folder)
    for seed in arguments.seeds:
        compare(simulated_scene(seed, arguments.folder), arguments.folder)
