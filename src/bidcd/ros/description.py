"""The robot's URDF and SRDF, as MoveIt and the simulation need them."""

from pathlib import Path
from xml.etree import ElementTree

import xacro
from ament_index_python.packages import PackageNotFoundError, get_package_share_path

from bidcd.config.robot import Robot
from bidcd.errors import BidcdError

# No real arm has a controller of this name, so a simulated run cannot command one.
SIM_CONTROLLER = "bidcd_sim_arm_controller"
SIM_MANAGER = "bidcd_sim_controller_manager"


def semantic_description(robot: Robot) -> str:
    """Expand the SRDF, without the virtual joint through which a late transform could shift the arm."""
    model = _expanded(robot.srdf, robot, without="virtual_joint")
    return ElementTree.tostring(model, encoding="unicode")


def robot_description(robot: Robot) -> str:
    """Expand the cell's URDF, without any hardware interface."""
    return ElementTree.tostring(_robot_model(robot), encoding="unicode")


def simulated_description(robot: Robot) -> str:
    """Expand the cell's URDF, with mock hardware in place of any that it names."""
    model = _robot_model(robot)
    joints = [joint for joint in model.findall("joint") if joint.get("type") != "fixed" and joint.find("mimic") is None]
    system = ElementTree.SubElement(model, "ros2_control", name="bidcd_sim", type="system")
    ElementTree.SubElement(ElementTree.SubElement(system, "hardware"), "plugin").text = "mock_components/GenericSystem"
    park = dict(zip(robot.joints, robot.park, strict=True))
    for name in (joint.attrib["name"] for joint in joints):
        mock = ElementTree.SubElement(system, "joint", name=name)
        ElementTree.SubElement(mock, "command_interface", name="position")
        state = ElementTree.SubElement(mock, "state_interface", name="position")
        ElementTree.SubElement(state, "param", name="initial_value").text = str(park.get(name, 0.0))
    return ElementTree.tostring(model, encoding="unicode")


def _robot_model(robot: Robot) -> ElementTree.Element:
    if robot.urdf is None:
        raise BidcdError("To simulate with MoveIt, the cell file must give robot.urdf.")
    return _expanded(robot.urdf, robot, without="ros2_control")


def _expanded(location: str, robot: Robot, without: str) -> ElementTree.Element:
    path = Path(location)
    try:
        if location.startswith("package://"):
            package, _, inside = location.removeprefix("package://").partition("/")
            path = get_package_share_path(package) / inside
        model = ElementTree.fromstring(xacro.process_file(str(path), mappings=dict(robot.xacro_args)).toxml())
    except PackageNotFoundError:
        raise BidcdError(f"The package of {location} is not installed, or its workspace is not sourced.") from None
    except Exception as error:  # xacro passes on whatever its XML parser and its expressions raise
        raise BidcdError(f"{path} cannot be read: {error}") from None
    for element in model.findall(without):
        model.remove(element)
    return model
