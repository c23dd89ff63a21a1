"""A scene folder with ground truth, as topics for RViz."""

import json

import numpy as np
from geometry_msgs.msg import PoseArray
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import ColorRGBA, String
from visualization_msgs.msg import Marker, MarkerArray

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.workspace import Workspace
from bidcd.messages import encoding
from bidcd.ros import markers, qos
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import MESH_FILE
from bidcd.scenes.meshes import read_mesh

PREFIX = "scene"  # in the node's namespace
FINAL_MESH = f"{PREFIX}/mesh"
GRID = 160  # cells across the mesh that RViz gets: rclpy builds a marker one point at a time


def base_frame_of(scene: SceneFolder) -> str:
    return (scene.cell.base_frame if scene.cell else None) or "base"


class SceneDisplay:
    def __init__(self, node: Node) -> None:
        kinds = {"mesh": Marker, "cloud": PointCloud2, "poses": PoseArray, "markers": MarkerArray, "quality": String}
        self._publishers = {
            name: node.create_publisher(kind, f"{PREFIX}/{name}", qos.latched()) for name, kind in kinds.items()
        }

    def show(self, scene: SceneFolder) -> None:
        frame, (mesh, colours) = base_frame_of(scene), read_mesh(scene.path / MESH_FILE)
        poses = [record.base_from_camera for record in scene.records.values() if record.base_from_camera is not None]
        outline = [markers.outline(frame, scene.workspace)] if scene.workspace else []
        quality = {key: value for key, value in scene.info.to_values().items() if key in ("quality", "accuracy")}
        messages = {
            "mesh": mesh_marker(frame, *_coarsened(*_cropped(mesh, colours, scene.workspace))),
            "cloud": _cloud(frame, mesh.vertices, colours),
            "poses": markers.poses_message(frame, poses),
            "markers": MarkerArray(markers=[*outline, markers.frustums(frame, "cameras", poses, markers.STORED)]),
            "quality": String(data=json.dumps({"scene": str(scene.path), **quality})),
        }
        for name, message in messages.items():
            self._publishers[name].publish(message)


def _cropped(mesh: Mesh, colours: Array, workspace: Workspace | None) -> tuple[Mesh, Array]:
    """Cut the mesh to the workspace, or the table around it would take most of the grid and blur the parts."""
    if workspace is None or not (inside := workspace.contains(mesh.vertices)[mesh.triangles].all(axis=1)).any():
        return mesh, colours
    return mesh.keeping(np.asarray(inside)), colours[np.unique(mesh.triangles[inside])]


def _coarsened(mesh: Mesh, colours: Array) -> tuple[Mesh, Array]:
    """Simplify the mesh by vertex clustering: the vertices in each cell of a grid become their mean."""
    cell_size = np.ptp(mesh.vertices, axis=0).max() / GRID
    cells = ((mesh.vertices - mesh.vertices.min(axis=0)) / cell_size).astype(int)
    cell_numbers = cells @ (GRID + 1) ** np.arange(3)
    _, cluster_of, counts = np.unique(cell_numbers, return_inverse=True, return_counts=True)

    def cluster_means(values: Array) -> Array:
        return np.column_stack([np.bincount(cluster_of, column) / counts for column in values.T])

    triangles = cluster_of[mesh.triangles]
    has_three_corners = np.all(triangles != np.roll(triangles, 1, axis=1), axis=1)
    return Mesh(cluster_means(mesh.vertices), triangles[has_three_corners]), cluster_means(colours)


def mesh_marker(frame: str, mesh: Mesh, colours: Array) -> Marker:
    points, corners = markers.point_messages(mesh.vertices), mesh.triangles.ravel().tolist()
    paints = [ColorRGBA(r=r, g=g, b=b, a=1.0) for r, g, b in (colours / 255).tolist()]
    fields = {"points": [points[corner] for corner in corners], "colors": [paints[corner] for corner in corners]}
    return markers.marker(frame, "mesh", Marker.TRIANGLE_LIST, [1.0] * 3, [1.0] * 4, **fields)


def _cloud(frame: str, points: Points, colours: Array) -> bytes:
    xyz = list(points.T[:, None].astype(np.float32, order="C"))
    return encoding.cloud_message("", frame, 0, xyz, colours[None].astype(np.uint8, order="C")).cdr
