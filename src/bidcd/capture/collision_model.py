"""Checking that the planner's model of the arm has all the collision shapes of the real one."""

from collections.abc import Mapping
from xml.etree import ElementTree

from bidcd.config.robot import Robot
from bidcd.errors import BidcdError


def declared_shapes(urdf: str) -> dict[str, int]:
    """Count the collision shapes of each link that has any."""
    links = ElementTree.fromstring(urdf).findall("link")
    counts = {link.attrib["name"]: len(link.findall("collision/geometry")) for link in links}
    return {name: count for name, count in counts.items() if count}


def check_collision_model(live_urdf: str, loaded: Mapping[str, int], robot: Robot, cell_urdf: str | None) -> None:
    """Raise unless the driver's model has a shape wherever the cell expects one, and the planner loaded them all.

    `loaded` counts the planner's shapes by link. A cell without a URDF expects one on the link after each joint.
    """
    declared = declared_shapes(live_urdf)
    if unloaded := [link for link, count in declared.items() if loaded.get(link, 0) < count]:
        meshes = ", ".join(_collision_meshes(live_urdf, unloaded[0]))
        raise BidcdError(
            f"The arm will not move, because the collision shapes of {', '.join(unloaded)} did not load. "
            f"Install the package that has {meshes or 'them'}, and source its workspace before you launch."
        )
    expected = declared_shapes(cell_urdf) if cell_urdf else _moved_links(live_urdf, robot)
    if missing := [link for link in expected if link not in declared]:
        raise BidcdError(
            f"The arm will not move, because the driver's model has no collision shape for {', '.join(missing)}. "
            "If a hand is mounted, start the driver with it (load_gripper:=true or hand:=true). "
            "Otherwise make the cell's robot.urdf and robot.xacro_args describe the arm as it is."
        )


def _moved_links(urdf: str, robot: Robot) -> list[str]:
    joints = [joint for joint in ElementTree.fromstring(urdf).findall("joint") if joint.get("name") in robot.joints]
    return [child.attrib["link"] for joint in joints for child in joint.findall("child")]


def _collision_meshes(urdf: str, link_name: str) -> list[str]:
    links = [link for link in ElementTree.fromstring(urdf).findall("link") if link.get("name") == link_name]
    return [mesh.get("filename", "") for link in links for mesh in link.findall("collision/geometry/mesh")]
