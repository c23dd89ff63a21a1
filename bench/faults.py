"""Whether the quality check catches planted faults, and leaves sound scenes alone.

    python bench/faults.py FOLDER [--seed 500] [--scenes 10] [--width 640] [--views 12]

Each simulated scene is fused once as it is, and once with each fault.
"""

import argparse
import shutil
from collections import Counter
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np

from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import from_rpy, from_vector
from bidcd.scenes.writer import SceneWriter
from bidcd.sim.materials import Material
from bidcd.sim.scene import Body
from bidcd.sim.shapes import box
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.sim.tracer import Tracer
from bidcd.workflows.groundtruth import make_ground_truth

MIN_HEIGHT = 0.006  # metres: a flatter part leaves ground truth nearly within its tolerance, wherever it lies
SKIN = Material("skin", np.array([0.6, 0.35, 0.25]))


def random_knock(rng):
    """Draw a motion of 1.5–3° and 3–8 mm, in random directions."""
    axis, direction = (vector / np.linalg.norm(vector) for vector in rng.normal(size=(2, 3)))
    turn = axis * np.radians(rng.uniform(1.5, 3))
    shift = direction * rng.uniform(0.003, 0.008)
    return from_vector(np.concatenate([turn, shift]))


def random_camera(frames, rng):
    return frames[rng.integers(2)].camera


def random_moment(rng):
    """Draw a moment in the middle half of a recording, as a share of its length."""
    return rng.uniform(0.25, 0.75)


def with_knocked_camera(frames, first_id, rng):
    camera = random_camera(frames, rng)
    knock = random_knock(rng)

    def knocked(frame):
        is_affected = frame.camera == camera and frame.id >= first_id
        return replace(frame, base_from_camera=frame.pose @ knock) if is_affected else frame

    return [knocked(frame) for frame in frames]


def rendered_again(simulation, frames, bodies, stops):
    """Replace the frames of some stops by those of a scene with other bodies."""
    changed = copy(simulation)
    changed.tracer = Tracer(replace(simulation.scene, bodies=bodies))
    new_frames = {shot.frame.id: shot.frame for stop in stops for shot in changed.view(stop).frames}
    return [new_frames.get(frame.id, frame) for frame in frames]


# Each of these plants one fault, or none, in a simulation's frames.
def sound(simulation, frames, rng):
    return frames


def wrong_hand_eye(simulation, frames, rng):
    return with_knocked_camera(frames, 0, rng)


def bumped_camera(simulation, frames, rng):
    return with_knocked_camera(frames, len(frames) * random_moment(rng), rng)


def moved_part(simulation, frames, rng):
    """Move a part by 2–4 cm and any angle, during the recording."""
    bodies = simulation.scene.bodies
    part = rng.choice([body for body in bodies if body.is_part and np.ptp(body.mesh.vertices[:, 2]) > MIN_HEIGHT])
    centre = part.mesh.vertices.mean(axis=0)
    bearing, turn = rng.uniform(-np.pi, np.pi, 2)
    new_centre = centre + rng.uniform(0.02, 0.04) * np.array([np.cos(bearing), np.sin(bearing), 0])
    motion = from_rpy(new_centre, (0, 0, turn)) @ from_rpy(-centre, (0, 0, 0))
    moved = replace(part, mesh=part.mesh.moved(motion))
    new_bodies = tuple(moved if body is part else body for body in bodies)
    first_stop = round(len(simulation) * random_moment(rng))
    return rendered_again(simulation, frames, new_bodies, range(first_stop, len(simulation)))


def hand_in_view(simulation, frames, rng):
    """Reach in at one stop, 4–12 cm above the table."""
    fingers = [box((-0.08, y, 0), (0, y + 0.017, 0.016)) for y in np.arange(-0.04, 0.04, 0.021)]
    palm = box((0, -0.04, 0), (0.1, 0.04, 0.025))
    forearm = box((0.1, -0.03, 0), (0.4, 0.03, 0.05))
    position = simulation.scene.focus + rng.uniform((-0.05, -0.05, 0.04), (0.05, 0.05, 0.12))
    base_from_hand = from_rpy(position, (0, -0.2, rng.uniform(0, 7)))
    hand = Body(Mesh.joined([*fingers, palm, forearm]).moved(base_from_hand), SKIN)
    stop = int(rng.integers(len(simulation)))
    return rendered_again(simulation, frames, (*simulation.scene.bodies, hand), [stop])


def uncalibrated_depth(simulation, frames, rng):
    """Make one camera read 1–2% long or short."""
    camera = random_camera(frames, rng)
    scale = np.float32(1 + rng.choice([-1, 1]) * rng.uniform(0.01, 0.02))
    return [replace(frame, depth=frame.depth * scale) if frame.camera == camera else frame for frame in frames]


CASES = sound, wrong_hand_eye, bumped_camera, moved_part, hand_in_view, uncalibrated_depth


def quality_of(frames, workspace, folder):
    """Fuse frames in a folder that is removed afterwards."""
    writer = SceneWriter(folder / "scene")
    for frame in frames:
        writer.add_frame(frame)
    writer.finish({})
    quality = make_ground_truth(folder / "scene", folder / "gt", workspace=workspace, preset="lenient").quality
    shutil.rmtree(folder)
    return quality


def alarms(quality):
    return [*quality.findings, *(f"frame {frame_id}" for frame_id in quality.frame_faults)]


def main(folder, seeds, options):
    scenes_with_alarm = Counter()
    for seed in seeds:
        simulation = Simulation(seed, options)
        # In order around the scene, as an arm goes: what only one side sees must not pass for a change.
        simulation.flange_poses.sort(key=lambda pose: np.arctan2(*pose[:2, 2]))
        frames = [shot.frame for view in simulation for shot in view.frames]
        for number, case in enumerate(CASES):
            faulty_frames = case(simulation, frames, np.random.default_rng([seed, number]))
            quality = quality_of(faulty_frames, simulation.cell.workspace, folder / "work")
            (folder / f"{seed}_{case.__name__}.json").write_text(quality.model_dump_json())
            scenes_with_alarm[case] += bool(alarms(quality))
            print(seed, case.__name__, *alarms(quality), sep=", ", flush=True)
    for case in CASES:
        print(f"{case.__name__}: an alarm in {scenes_with_alarm[case]} of {len(seeds)} scenes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    for name, default in {"seed": 500, "scenes": 10, "width": 640, "views": 12}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.scenes)
    main(arguments.folder, seeds, SimOptions(views=arguments.views, width=arguments.width, depth_error=0))
