"""The shipped Panda cell, for tests of collection."""

import numpy as np

from bidcd.capture.franka import franka_urdf
from bidcd.capture.kinematics import Chain
from bidcd.capture.obstacles import Workcell
from bidcd.capture.straight_paths import StraightPaths
from bidcd.config.cell import Cell
from bidcd.config.collection import load_collecting_cell


def cell_with(shipped="panda", **changes):
    """Each change is merged into its section."""
    values = load_collecting_cell(shipped).to_values()
    return Cell.checked(values | {key: values.get(key, {}) | change for key, change in changes.items()}, "test")


def calibrated(cell):
    cameras = {
        name: camera.model_copy(update={"calibrated": True, "serial": f"0{number}1234"})
        for number, (name, camera) in enumerate(cell.cameras.items())
    }
    return cell.model_copy(update={"cameras": cameras})


class InstantArm:
    def __init__(self, cell):
        self.workcell = workcell = Workcell.of(cell)
        self.chain = Chain.from_urdf(franka_urdf(cell.base_frame, cell.robot), cell.base_frame, cell.robot)
        self.paths = StraightPaths(self.chain, workcell)
        self.is_free = self.paths.is_free
        self.park = self.joints = np.array(cell.robot.park)
        self.moves = []
        self.on_move = lambda called_off: None

    def is_at(self, joints):
        return np.allclose(joints, self.joints)

    def move_to(self, joints, called_off):
        self.moves.append(joints.copy())
        self.on_move(called_off)
        self.joints = joints.copy()
