"""A serial arm's kinematics, read from its URDF. Joint angles may come in stacks."""

from dataclasses import dataclass
from typing import Self
from xml.etree import ElementTree

import numpy as np

from bidcd.config.robot import Robot
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.transforms import from_rpy, rigid

LIMIT_MARGIN = 0.1  # radians; a Franka slows down, and may trip, near its limits
AIM_TOLERANCE = 1e-4  # metres and radians
ITERATIONS = 40
MIN_DAMPING, DAMPING_PER_SQUARED_ERROR = 1e-4, 0.1


@dataclass(frozen=True, eq=False)
class Chain:
    names: tuple[str, ...]
    origins: Transform  # (J + 1, 4, 4): each joint at zero in the link before it, then the flange
    axes: Array  # (J, 3)
    limits: Array  # (J, 2)
    top_speeds: Array  # (J,)
    hand_links: tuple[str, ...]  # all that the last joint carries

    @classmethod
    def from_urdf(cls, urdf: str, base_frame: str, robot: Robot) -> Self:
        """Read the chain from the base to the flange. Its limits are the tighter of the model's and the cell's."""
        above = {_attribute(joint, "child", "link"): joint for joint in ElementTree.fromstring(urdf).findall("joint")}
        links = {*above, *(_attribute(joint, "parent", "link") for joint in above.values())}
        if missing := {base_frame, robot.flange} - links:
            raise BidcdError(f"The robot has no link {', '.join(sorted(missing))}. It has: {', '.join(sorted(links))}.")

        def joints_above(link: str) -> list[ElementTree.Element]:
            if link == base_frame or link not in above:
                return []
            return [*joints_above(_attribute(above[link], "parent", "link")), above[link]]

        moving, origins = [], [np.eye(4)]
        for joint in joints_above(robot.flange):
            origins[-1] = origins[-1] @ from_rpy(_vector(joint, "origin", "xyz"), _vector(joint, "origin", "rpy"))
            if joint.get("type") != "fixed":
                moving.append(joint)
                origins.append(np.eye(4))
        names = tuple(joint.attrib["name"] for joint in moving)
        if names != tuple(robot.joints):
            raise BidcdError(
                f"From {base_frame} to {robot.flange} the robot has the joints {', '.join(names) or '(none)'}, "
                f"but the cell file lists {', '.join(robot.joints)}."
            )
        if other := [joint.attrib["name"] for joint in moving if joint.get("type") not in ("revolute", "continuous")]:
            raise BidcdError(f"Only revolute joints can be planned for, and {other[0]} is not one. Use record_only.")
        lower, upper, speeds = (
            np.array([float(_attribute(joint, "limit", key, default)) for joint in moving])
            for key, default in (("lower", "-inf"), ("upper", "inf"), ("velocity", "1"))
        )
        limits = np.clip(list(robot.joints.values()), lower[:, None], upper[:, None])
        axes = np.array([_vector(joint, "axis", "xyz", "1 0 0") for joint in moving])
        hand = tuple(link for link in above if moving[-1] in joints_above(link))
        return cls(names, np.array(origins), axes / np.linalg.norm(axes, axis=1, keepdims=True), limits, speeds, hand)

    def frames(self, joints: Array) -> Transform:
        """(..., J + 1, 4, 4): the link after each joint, then the flange, in the base frame."""
        cross = np.cross(np.eye(3), self.axes[:, None])
        angles = joints[..., None, None]
        rotations = np.eye(3) + np.sin(angles) * cross + (1 - np.cos(angles)) * (cross @ cross)  # Rodrigues' formula
        steps = self.origins[:-1] @ rigid(rotations)
        frames = [steps[..., 0, :, :]]
        for joint in range(1, len(self.names)):
            frames.append(frames[-1] @ steps[..., joint, :, :])
        return np.stack([*frames, frames[-1] @ self.origins[-1]], axis=-3)

    def base_from_flange(self, joints: Array) -> Transform:
        return self.frames(joints)[..., -1, :, :]

    def aim(self, flange_from_tool: Transform, targets: Transform, guesses: Array) -> Array:
        """Solve inverse kinematics by damped least squares, for each target's position and z axis at whatever roll.

        Returns (N, J) angles near `guesses`, with NaN where there is no solution.
        """
        lower, upper = (self.limits + np.array([LIMIT_MARGIN, -LIMIT_MARGIN])).T
        joints = np.clip(guesses, lower, upper)
        solved = np.full(guesses.shape, np.nan)
        unsolved = np.arange(len(joints))
        for _ in range(ITERATIONS):
            frames = self.frames(joints)
            tool = frames[:, -1] @ flange_from_tool
            position, axis = tool[:, :3, 3], tool[:, :3, 2]
            error = np.hstack([targets[unsolved, :3, 3] - position, targets[unsolved, :3, 2] - axis])
            done = np.linalg.norm(error, axis=1) < AIM_TOLERANCE
            solved[unsolved[done]] = joints[done]
            jacobian = self._jacobian(frames, position, axis)
            step = _damped_step(jacobian, error)
            # A joint that pushes against its limit leaves the work to the others.
            stuck = ((joints <= lower) & (step < 0)) | ((joints >= upper) & (step > 0))
            joints = np.clip(joints + _damped_step(jacobian * ~stuck[..., None], error), lower, upper)
            joints, unsolved = joints[~done], unsolved[~done]
            if not unsolved.size:
                break
        return solved

    def _jacobian(self, frames: Transform, position: Array, axis: Array) -> Array:
        """(N, J, 6): how each joint moves the tool's position and its z axis, in the base frame."""
        joint_axes = np.einsum("njab,jb->nja", frames[:, :-1, :3, :3], self.axes)
        lever_arms = position[:, None] - frames[:, :-1, :3, 3]
        return np.concatenate([np.cross(joint_axes, lever_arms), np.cross(joint_axes, axis[:, None])], axis=2)


def _damped_step(jacobian: Array, error: Array) -> Array:
    damping = MIN_DAMPING + DAMPING_PER_SQUARED_ERROR * np.square(error).sum(axis=1)
    normal_matrix = np.swapaxes(jacobian, 1, 2) @ jacobian + damping[:, None, None] * np.eye(6)
    return np.asarray((jacobian @ np.linalg.solve(normal_matrix, error[..., None]))[..., 0])


def _attribute(joint: ElementTree.Element, tag: str, key: str, default: str = "") -> str:
    element = joint.find(tag)
    return default if element is None else element.get(key, default)


def _vector(joint: ElementTree.Element, tag: str, key: str, default: str = "0 0 0") -> Array:
    return np.array(_attribute(joint, tag, key, default).split(), float)
