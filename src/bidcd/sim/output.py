"""Storing a simulation as a bag or a scene folder, with its truth."""

import hashlib
from pathlib import Path
from typing import Any, Literal, TypeAlias

from bidcd.atomic import staged_folder
from bidcd.bags.writer import BagWriter
from bidcd.messages import encoding, topics
from bidcd.progress import Progress, silent
from bidcd.recordings import TRUTH_FOLDER
from bidcd.scenes.info import read_info
from bidcd.scenes.layout import Layer
from bidcd.scenes.writer import SceneWriter
from bidcd.sim.driver import COLOUR_FROM_LINK, as_published, driver_links
from bidcd.sim.simulation import SimOptions, SimulatedFrame, SimulatedView, Simulation

Format: TypeAlias = Literal["bag", "folder"]


def write_simulation(simulation: Simulation, path: Path, form: Format = "bag", progress: Progress = silent) -> None:
    """Render every view, and write a bag with its truth in a folder inside, or one scene folder with both."""
    with staged_folder(path) as staged:
        bag = BagWriter(staged) if form == "bag" else None
        folder = SceneWriter(staged if bag is None else staged / TRUTH_FOLDER)
        for view in progress(simulation, f"Simulating {path.name}", len(simulation)):
            if bag is not None:
                bag.append(_messages(simulation, view))
            for simulated in view.frames:
                if bag is None:
                    folder.add_frame(simulated.frame)
                add_truth(folder, simulated)
        folder.finish(_info(simulation.seed, simulation.options))


def is_written(seed: int, options: SimOptions, path: Path, form: Format) -> bool:
    """Say whether `path` holds the simulation of this seed and these options."""
    stored = read_info(path / TRUTH_FOLDER if form == "bag" else path)
    return _info(seed, options).items() <= stored.to_values().items()


def _info(seed: int, options: SimOptions) -> dict[str, Any]:
    meshes = [hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in options.meshes]
    settings = {name: value for name, value in vars(options).items() if name != "cell"} | {"meshes": meshes}
    return {"source": "simulation", "seed": seed, "cell": options.cell.to_values(), "simulation": settings}


def add_truth(folder: SceneWriter, simulated: SimulatedFrame) -> None:
    frame = simulated.frame
    folder.add_camera(frame)
    folder.add_true_pose(frame, simulated.true_base_from_camera)
    folder.add_image(Layer.DEPTH_TRUE, frame.id, simulated.shot.true_depth)
    folder.add_image(Layer.MASK_OBJECTS, frame.id, simulated.shot.is_part)


def _messages(simulation: Simulation, view: SimulatedView) -> list[encoding.Message]:
    cameras, stamp_ns = simulation.cameras, view.stamp_ns
    static = []
    for camera in cameras:
        mount = camera.parent, topics.link_frame(camera.name), camera.parent_from_camera @ COLOUR_FROM_LINK
        static += [mount, *driver_links(camera.name)]
    frames = [as_published(simulated.frame) for simulated in view.frames]
    flanges = {camera.parent for camera in cameras if camera.on_wrist}
    moving = [(simulation.base_frame, flange, view.base_from_flange) for flange in flanges]
    return [
        encoding.cell_message(simulation.cell, stamp_ns),
        encoding.tf_message(topics.TF_STATIC, stamp_ns, static),
        encoding.tf_message(topics.TF, stamp_ns, moving),
        *(message for frame in frames for message in encoding.camera_messages(frame, stamp_ns)),
    ]
