"""The baselines: the paper's Algorithms 1–3, literally, on stock Open3D, with or without their registration.

    python bench/recipe.py INPUT OUTPUT X0 X1 Y0 Y1 Z0 Z1 [--no-registration]

Registration takes time that grows with the square of the frames, so most users would leave it out.
Reading, writing, Algorithm 1 and the bilateral filter are bidcd's own, which only favours the baselines.
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import open3d as o3d

from bidcd.atomic import staged_folder
from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.raycasting import Raycaster
from bidcd.geometry.transforms import invert, separation
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.filling import fill_holes
from bidcd.groundtruth.filtering import clean_depth
from bidcd.groundtruth.workspace import project_workspace
from bidcd.recordings import open_recording
from bidcd.scenes.layout import MESH_FILE, Layer
from bidcd.workflows.deriving import DerivedScene

registration = o3d.pipelines.registration

# Lengths are metres.
ICP_SCALES = ((0.008, 30), (0.004, 15), (0.002, 8))  # voxel, iterations
FINEST_ICP_VOXEL = ICP_SCALES[-1][0]
MAX_EDGE_SHIFT = 0.01  # from kinematics
VOXEL = 0.001
MAX_DEPTH = 1.2
TRUNCATION_VOXELS = 4.0
MIN_CLUSTER_TRIANGLES = 200


def cloud_pyramid(frame, depth):
    """Make a coloured point cloud with normals for each of the ICP scales."""
    valid = (depth > 0) & (depth < MAX_DEPTH)
    points = frame.intrinsics.unproject(depth)[valid].astype(float)
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
    cloud.colors = o3d.utility.Vector3dVector(frame.rgb[valid] / 255)
    clouds = [cloud.voxel_down_sample(voxel) for voxel, _ in ICP_SCALES]
    for small, (voxel, _) in zip(clouds, ICP_SCALES, strict=True):
        small.estimate_normals(o3d.geometry.KDTreeSearchParamHybrid(radius=2 * voxel, max_nn=30))
    return clouds


def coloured_icp(sources, targets, transform):
    for source, target, (voxel, iterations) in zip(sources, targets, ICP_SCALES, strict=True):
        criteria = registration.ICPConvergenceCriteria(max_iteration=iterations)
        estimation = registration.TransformationEstimationForColoredICP()
        result = registration.registration_colored_icp(source, target, voxel, transform, estimation, criteria)
        transform = result.transformation
    return transform


def register(frames, depths):
    """Align all pairs of frames, and optimise their pose graph. Returns each base_from_camera."""
    clouds = [cloud_pyramid(frame, depth) for frame, depth in zip(frames, depths, strict=True)]
    graph = registration.PoseGraph()
    for frame in frames:
        graph.nodes.append(registration.PoseGraphNode(frame.pose))
    for source, target in combinations(range(len(frames)), 2):
        kinematic = invert(frames[target].pose) @ frames[source].pose
        try:
            found = coloured_icp(clouds[source], clouds[target], kinematic)
        except RuntimeError:  # no correspondences
            continue
        shift, _ = separation(kinematic, found)
        if shift < MAX_EDGE_SHIFT:
            information = registration.get_information_matrix_from_point_clouds(
                clouds[source][-1], clouds[target][-1], FINEST_ICP_VOXEL, found
            )
            graph.edges.append(registration.PoseGraphEdge(source, target, found, information, uncertain=True))
    registration.global_optimization(
        graph,
        registration.GlobalOptimizationLevenbergMarquardt(),
        registration.GlobalOptimizationConvergenceCriteria(),
        registration.GlobalOptimizationOption(max_correspondence_distance=FINEST_ICP_VOXEL, reference_node=0),
    )
    return [np.array(node.pose) for node in graph.nodes]


def as_image(array):
    return o3d.t.geometry.Image(o3d.core.Tensor(array))


def fuse(frames, depths, poses):
    """Integrate a TSDF, and return its mesh without the small clusters."""
    volume = o3d.t.geometry.VoxelBlockGrid(
        attr_names=("tsdf", "weight", "color"),
        attr_dtypes=(o3d.core.float32,) * 3,
        attr_channels=(1, 1, 3),
        voxel_size=VOXEL,
        block_resolution=16,
        block_count=10_000,
    )
    limits = {"depth_scale": 1.0, "depth_max": MAX_DEPTH, "trunc_voxel_multiplier": TRUNCATION_VOXELS}
    for frame, depth, pose in zip(frames, depths, poses, strict=True):
        depth_image = as_image(depth)
        colour_image = as_image(frame.rgb / np.float32(255))
        intrinsic = o3d.core.Tensor(frame.intrinsics.matrix)
        extrinsic = o3d.core.Tensor(invert(pose))
        blocks = volume.compute_unique_block_coordinates(depth_image, intrinsic, extrinsic, **limits)
        volume.integrate(blocks, depth_image, colour_image, intrinsic, extrinsic, **limits)
    mesh = volume.extract_triangle_mesh(weight_threshold=0.5).to_legacy()
    cluster_of, cluster_sizes, _ = map(np.asarray, mesh.cluster_connected_triangles())
    mesh.remove_triangles_by_mask(cluster_sizes[cluster_of] < MIN_CLUSTER_TRIANGLES)
    return mesh.remove_unreferenced_vertices()


def run_recipe(source, output, workspace, registers):
    settings = GroundTruthSettings()
    bounds = workspace.grown(settings.workspace_margin)
    recording = open_recording(source)
    frames = list(recording)
    masks = [project_workspace(bounds, frame.intrinsics, frame.pose) for frame in frames]
    depths = [clean_depth(frame.depth, mask, settings) for frame, mask in zip(frames, masks, strict=True)]
    poses = register(frames, depths) if registers else [frame.pose for frame in frames]
    mesh = fuse(frames, depths, poses)
    caster = Raycaster(Mesh(np.asarray(mesh.vertices), np.asarray(mesh.triangles)))
    with staged_folder(output) as staged:
        writer = DerivedScene(recording, staged)
        for frame, mask, depth, pose in zip(frames, masks, depths, poses, strict=True):
            writer.add_frame(frame)
            writer.refine_pose(frame.id, pose)
            writer.add_image(Layer.MASK_WORKSPACE, frame.id, mask)
            writer.add_image(Layer.DEPTH_CLEAN, frame.id, depth)
            projected = caster.view(frame.intrinsics, pose).distance
            writer.add_image(Layer.DEPTH_GT, frame.id, fill_holes(projected, frame.rgb, settings))
        o3d.io.write_triangle_mesh(str(staged / MESH_FILE), mesh)
        writer.finish({"source": str(source), "workspace": workspace.limits.ravel().tolist()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("limits", type=float, nargs=6)
    parser.add_argument("--no-registration", action="store_true")
    arguments = parser.parse_args()
    workspace = Workspace.from_limits(arguments.limits)
    run_recipe(arguments.source, arguments.output, workspace, registers=not arguments.no_registration)
