"""The cell and the tour, for RViz."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseArray, Quaternion, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from bidcd.capture.obstacles import Solid, Workcell
from bidcd.capture.session import Status
from bidcd.geometry.arrays import Points, Transform
from bidcd.geometry.transforms import to_quaternion, transform_points
from bidcd.geometry.workspace import Workspace

PLANNED, STORED = (1.0, 0.65, 0.1, 1.0), (0.2, 0.85, 0.35, 1.0)
BLUE, GREY, STEEL = (0.3, 0.65, 1.0, 1.0), (0.7, 0.7, 0.7, 0.4), (0.45, 0.5, 0.6, 1.0)

_CORNERS = np.array([(-0.014, -0.008, 0.025), (0.014, -0.008, 0.025), (0.014, 0.008, 0.025), (-0.014, 0.008, 0.025)])
FRUSTUM = np.stack([0 * _CORNERS, _CORNERS, _CORNERS, np.roll(_CORNERS, 1, axis=0)], axis=1).reshape(-1, 3)


def pose_message(pose: Transform) -> Pose:
    x, y, z, w = to_quaternion(pose).tolist()
    return Pose(position=point_messages(pose[:3, 3])[0], orientation=Quaternion(x=x, y=y, z=z, w=w))


def poses_message(frame: str, poses: Iterable[Transform]) -> PoseArray:
    return PoseArray(header=Header(frame_id=frame), poses=[pose_message(pose) for pose in poses])


def point_messages(points: Points) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in np.reshape(points, (-1, 3)).astype(float).tolist()]


def marker(frame: str, name: str, kind: int, scale: Iterable[float], rgba: Iterable[float], **fields: Any) -> Marker:
    size, colour = Vector3(**dict(zip("xyz", scale, strict=False))), ColorRGBA(**dict(zip("rgba", rgba, strict=True)))
    return Marker(header=Header(frame_id=frame), ns=name, type=kind, scale=size, color=colour, **fields)


def lines(frame: str, name: str, ends: Points, rgba: Iterable[float], width: float = 0.0015) -> Marker:
    action = Marker.ADD if np.size(ends) else Marker.DELETE
    return marker(frame, name, Marker.LINE_LIST, [width], rgba, points=point_messages(ends), action=action)


def frustums(frame: str, name: str, poses: Iterable[Transform], rgba: Iterable[float]) -> Marker:
    return lines(frame, name, np.array([transform_points(pose, FRUSTUM) for pose in poses]), rgba)


def outline(frame: str, workspace: Workspace) -> Marker:
    edges = [(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit]
    return lines(frame, "workspace", workspace.corners[edges], BLUE, 0.002)


def cell_markers(workcell: Workcell, status: Status) -> MarkerArray:
    frame, poses = workcell.base_frame, status.viewpoints
    listed = [Solid.between(name, box.limits) for name, box in workcell.cell.obstacles.items()]
    route = np.stack([poses[:-1, :3, 3], poses[1:, :3, 3]], axis=1)
    return MarkerArray(
        markers=[
            outline(frame, workcell.workspace),
            frustums(frame, "stored", poses[: status.stored], STORED),
            frustums(frame, "planned", poses[status.stored :], PLANNED),
            lines(frame, "tour", route, GREY, 0.001),
            *_boxes(frame, "obstacles", listed, GREY),
            *_boxes(workcell.robot.flange, "payload", workcell.payload, STEEL),
        ]
    )


def _boxes(frame: str, name: str, solids: list[Solid], rgba: Iterable[float]) -> list[Marker]:
    boxes = [marker(frame, name, Marker.CUBE, solid.size.tolist(), rgba, frame_locked=True) for solid in solids]
    for number, (box, solid) in enumerate(zip(boxes, solids, strict=True)):
        box.id, box.pose = number, pose_message(solid.parent_from_centre)
    return boxes
