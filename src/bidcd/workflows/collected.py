"""Making a collected bag's ground truth. As a program: `python -m bidcd.workflows.collected BAG DATASET`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bidcd.atomic import staged_folder
from bidcd.bags.bag import Bag
from bidcd.capture.scene_bags import SceneBag
from bidcd.config.cell import Cell
from bidcd.config.settings import Settings
from bidcd.errors import BidcdError
from bidcd.geometry.frame import Frame
from bidcd.parallel import parallel_map
from bidcd.recordings import TRUTH_FOLDER
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.writer import SceneWriter
from bidcd.sim.board import board_scene
from bidcd.sim.d415 import D415
from bidcd.sim.live import LiveCell
from bidcd.sim.output import add_truth
from bidcd.sim.rig import MountedCamera
from bidcd.sim.scene import random_scene
from bidcd.sim.tracer import Tracer
from bidcd.workflows.simulate_board import printed_sheet

SCENE_STREAM = 3  # keeps the scenes' random numbers apart from others that have the same seed
EXIT_INTERRUPTED = 130  # a shell's status for Ctrl-C


class World(Settings):
    """All that decides what the simulated cameras see. It is stored with each bag."""

    cell: Cell
    seed: int
    width: int
    height: int
    layout: Literal["table", "bin", "board"]
    depth_scale_error: float
    depth_error: float = 0.0  # bags of 0.3.0 have none, and lack the key

    def to_values(self) -> dict[str, Any]:
        """Return the values to store.

        Of the cell they have only what the cameras see, so that a change to the rest does not prevent resuming.
        """
        cell_values = self.cell.to_values()
        cell = {key: cell_values.get(key) for key in ("base_frame", "workspace", "cameras")}
        return self.model_dump(mode="json", exclude_defaults=True) | {"cell": cell}

    def scene(self, number: int) -> LiveCell:
        """Build the scene with this number. The cameras and their errors are the same in every scene."""
        if self.cell.workspace is None:
            raise BidcdError("To simulate a cell, its file must give a workspace.")
        rng = np.random.default_rng([self.seed, SCENE_STREAM, number])
        scene = random_scene(rng, self.cell.workspace, "bin" if self.layout == "bin" else "table")
        if self.layout == "board":
            scene = board_scene(scene, printed_sheet(), rng)
        rig_rng = np.random.default_rng(self.seed)
        cameras = MountedCamera.all_of(self.cell, rig_rng, self.width, self.depth_error, self.depth_scale_error)
        colour = D415().colour.resized(self.width, self.height)
        resized = [replace(camera, sensor=replace(camera.sensor, colour=colour)) for camera in cameras]
        return LiveCell(Tracer(scene), resized)


def write_truth(scene: SceneBag, world: World) -> None:
    """Render the exact depth of every frame of a simulated bag, into a folder inside the bag."""
    live = world.scene(scene.number)
    bag = Bag(scene.path)
    flange = next(camera.parent for camera in live.cameras if camera.on_wrist)
    with staged_folder(scene.path / TRUTH_FOLDER) as staged:
        writer = SceneWriter(staged)

        def write_frame(frame: Frame) -> None:
            base_from_flange = bag.tree.lookup(str(bag.base_frame), flange, frame.stamp_ns or 0)
            add_truth(writer, live.truth(frame, base_from_flange))

        list(parallel_map(write_frame, bag))
        writer.finish({"source": "simulation", "seed": world.seed, "cell": world.cell.to_values()})


def fuse_collected(scene: SceneBag, dataset: Path) -> SceneFolder:
    """Make a collected bag's ground truth. A simulated bag first gets its exact depth, to be scored against."""
    # Imported late, since the simulated cameras' node imports this module and has no use for fusion.
    from bidcd.workflows.groundtruth import make_ground_truth

    simulation = scene.setup["simulation"]
    if simulation and not (scene.path / TRUTH_FOLDER).exists():
        write_truth(scene, World.checked(simulation, scene.path))
    return make_ground_truth(scene.path, dataset)


if __name__ == "__main__":
    try:
        fuse_collected(SceneBag(Path(sys.argv[1])), Path(sys.argv[2]))
    except (BidcdError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
