"""The geometry that the Panda and the FR3 share, for simulating one where its description is not installed."""

from xml.etree import ElementTree

import numpy as np

from bidcd.config.robot import Robot
from bidcd.errors import BidcdError

# Per joint: its offset in the link before, quarter turns about x, and top speed in rad/s.
JOINTS = (
    ("0 0 0.333", 0, 2.175),
    ("0 0 0", -1, 2.175),
    ("0 -0.316 0", 1, 2.175),
    ("0.0825 0 0", 1, 2.175),
    ("-0.0825 0.384 0", -1, 2.61),
    ("0 0 0", 1, 2.61),
    ("0.088 0 0", 1, 2.61),
)
FLANGE_OFFSET = "0 0 0.107"


def franka_urdf(base_frame: str, robot: Robot) -> str:
    """Kinematics only, under the cell's names and limits."""
    if len(robot.joints) != len(JOINTS):
        raise BidcdError(f"The built-in arm is a Franka, with 7 joints, but the cell lists {len(robot.joints)}.")
    model = ElementTree.Element("robot", name="franka")
    links = [base_frame, *(f"{joint}_link" for joint in robot.joints), robot.flange]
    for link in links:
        ElementTree.SubElement(model, "link", name=link)

    def add_joint(index: int, name: str, kind: str, xyz: str, turns: int) -> ElementTree.Element:
        joint = ElementTree.SubElement(model, "joint", name=name, type=kind)
        ElementTree.SubElement(joint, "parent", link=links[index])
        ElementTree.SubElement(joint, "child", link=links[index + 1])
        ElementTree.SubElement(joint, "origin", xyz=xyz, rpy=f"{turns * np.pi / 2} 0 0")
        return joint

    for index, (name, (lower, upper)) in enumerate(robot.joints.items()):
        xyz, turns, speed = JOINTS[index]
        joint = add_joint(index, name, "revolute", xyz, turns)
        ElementTree.SubElement(joint, "axis", xyz="0 0 1")
        ElementTree.SubElement(joint, "limit", lower=str(lower), upper=str(upper), velocity=str(speed), effort="12")
    add_joint(len(JOINTS), "flange", "fixed", FLANGE_OFFSET, 0)
    return ElementTree.tostring(model, encoding="unicode")
