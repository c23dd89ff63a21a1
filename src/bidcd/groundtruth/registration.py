"""Algorithm 2, first half: refine the poses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.transforms import invert, separation
from bidcd.groundtruth import icp, pose_graph
from bidcd.groundtruth.pose_graph import Edge
from bidcd.groundtruth.views import View
from bidcd.parallel import parallel_map
from bidcd.progress import Progress, silent

# Pyramid levels in each round. The first finds gross errors such as a wrong mount; the second starts close.
ROUNDS = (3, 2)


@dataclass(frozen=True)
class Registration:
    hand_eye: dict[str, Transform]  # by camera: kinematic pose times this is the best pose that the mount explains
    pairs: int
    edges: int  # the pairs that overlapped and stayed near kinematics


def register(
    views: Sequence[View], partners: list[list[int]], settings: GroundTruthSettings, progress: Progress = silent
) -> Registration:
    """Sets each view's pose. One that no edge reaches keeps its kinematic pose, with its camera's correction."""
    cameras, camera_of = np.unique([view.camera for view in views], return_inverse=True)
    kinematic = np.array([view.kinematic_pose for view in views])
    samples = list(parallel_map(icp.sample_pyramid, (view.small for view in views)))
    # Mutual partners are aligned once.
    sources = [[one for one in others if one < own or own not in partners[one]] for own, others in enumerate(partners)]
    for levels in ROUNDS:
        found = parallel_map(partial(_edges_into, views, samples, sources, levels, settings), range(len(views)))
        edges = [edge for into_view in progress(found, "Registering", len(views)) for edge in into_view]
        poses, corrections = pose_graph.optimise(kinematic, camera_of, edges)
        for view, pose in zip(views, poses, strict=True):
            view.pose = pose
    return Registration(dict(zip(cameras.tolist(), corrections, strict=True)), sum(map(len, sources)), len(edges))


def _edges_into(
    views: Sequence[View],
    samples: list[list[Array]],
    sources: list[list[int]],
    levels: int,
    settings: GroundTruthSettings,
    target: int,
) -> list[Edge]:
    pyramid, edges = icp.Level.pyramid(views[target].small), []
    from_base, kinematic_from_base = invert(views[target].pose), invert(views[target].kinematic_pose)
    for source in sources[target]:
        if result := icp.align(samples[source], pyramid, from_base @ views[source].pose, levels):
            shift, turn = separation(kinematic_from_base @ views[source].kinematic_pose, result.target_from_source)
            if shift <= settings.max_edge_shift and np.degrees(turn) <= settings.max_edge_turn_deg:
                edges.append(Edge(source, target, result.target_from_source, result.information))
    return edges
