"""Putting the clear parts' visual hulls in place of what depth made of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.frame import Frame
from bidcd.geometry.mesh import Mesh
from bidcd.groundtruth.clear.parts import ClearParts, find_clear_parts
from bidcd.groundtruth.clear.visual_hull import VoxelSolid
from bidcd.groundtruth.preprocessing import Preprocessor
from bidcd.groundtruth.support import heights_above
from bidcd.learning.pretrained import WeightsUnavailableError
from bidcd.progress import Progress

GHOST_REACH = 0.03  # metres: how far from a clear part the camera's errors on it leave surfaces
NEAR_HULL = 0.003  # metres
MIN_PART_SHARE = 0.25  # of the fused surface in a hull. With less on parts, the hull is of a container
UNSURE_RIM = 0.005  # metres at the outside of the margin, where a wall that is cut off looks like a part
MIN_HEIGHT = 2.0  # in `SceneSetup.unit`: the support stays, also under a part


@dataclass(frozen=True, eq=False)
class LabelledMesh:
    """A mesh in the base frame, with two flags for each vertex."""

    mesh: Mesh
    is_part: Array  # outside the workspace too
    is_clear: Array
    findings: dict[str, str] = field(default_factory=dict)  # about what it is known to lack


def with_clear_parts(
    fused: LabelledMesh, key_frames: Sequence[Frame], preprocessor: Preprocessor, progress: Progress
) -> LabelledMesh:
    """Look for clear parts in the suspect regions, and put their hulls into the fused mesh."""
    setup, mesh = preprocessor.setup, fused.mesh
    if not setup.suspect_regions or setup.base_from_support is None:
        return fused

    frames = {frame.id: frame for frame in key_frames}
    thumbnails = [preprocessor.view_of[frame_id].thumbnail_frame for frame_id in frames]

    def refined_frame(frame_id: int) -> Frame:
        view = preprocessor.view_of[frame_id]
        return replace(frames[frame_id].corrected(view.depth_correction), base_from_camera=view.pose)

    support = setup.base_from_support
    is_raised = heights_above(support, mesh.vertices) > MIN_HEIGHT * setup.unit
    raised = mesh.vertices[is_raised]
    sure_margin = max(preprocessor.settings.workspace_margin - UNSURE_RIM, 0)
    is_sure_part = fused.is_part[is_raised] & setup.workspace.grown(sure_margin).contains(raised)

    def is_container(solid: VoxelSolid) -> bool:
        is_part = is_sure_part[solid.contains(raised, NEAR_HULL)]
        return bool(np.count_nonzero(is_part) < MIN_PART_SHARE * len(is_part))

    try:
        parts = find_clear_parts(
            setup.suspect_regions, thumbnails, refined_frame, support, raised, is_container, progress
        )
    except WeightsUnavailableError as error:
        finding = f"The scene seems to hold clear parts, which were not shaped. {error}"
        return replace(fused, findings={"segmenter": finding})

    return _with_hulls(fused, parts, _triangles_to_keep(mesh, parts, is_raised))


def _with_hulls(fused: LabelledMesh, parts: ClearParts, is_kept: Array) -> LabelledMesh:
    """Join the kept triangles of the fused mesh with the clear parts' meshes, whose vertices come last."""
    joined = Mesh.joined([fused.mesh.keeping(is_kept), *parts.meshes])
    kept_vertices = np.unique(fused.mesh.triangles[is_kept])
    is_clear = np.arange(len(joined.vertices)) >= len(kept_vertices)
    is_part = is_clear.copy()
    is_part[~is_clear] = fused.is_part[kept_vertices]
    mesh = Mesh(joined.vertices.astype(np.float32), joined.triangles.astype(np.int32))
    return LabelledMesh(mesh, is_part, is_clear, _findings(parts))


def _triangles_to_keep(mesh: Mesh, parts: ClearParts, is_raised: Array) -> Array:
    """Tell which triangles are neither inside a clear part nor the camera's errors around one."""
    # A triangle that crosses a part's surface stays, so that no gap opens between the part and what it stands on.
    is_enclosed = is_raised & parts.enclose(mesh.vertices)
    is_outside = np.asarray(~is_enclosed[mesh.triangles].all(axis=1))

    # What is real near a part reaches down to the support, or away from the part. The errors float.
    is_near = np.zeros_like(is_raised)
    is_near[is_raised] = parts.are_near(mesh.vertices[is_raised], GHOST_REACH)
    piece_of = mesh.pieces(is_outside)
    is_anchored = np.isin(piece_of, piece_of[~is_near])
    return np.asarray(is_outside & is_anchored[mesh.triangles[:, 0]])


def _findings(parts: ClearParts) -> dict[str, str]:
    findings = {}
    if places := _places([region.core for region in parts.unresolved]):
        findings["unshaped"] = f"Depth fails, as it does on a clear part, and no shape was found at {places}."
    if places := _places([solid.points for solid in parts.lidless]):
        findings["mouth"] = f"A clear part has no measured top at {places}. If it is open, ground truth closes it."
    return findings


def _places(clouds: Sequence[Points]) -> str:
    centres = (cloud.mean(axis=0) for cloud in clouds)
    return " and ".join(f"({x:.2f}, {y:.2f}, {z:.2f}) m" for x, y, z in centres)
