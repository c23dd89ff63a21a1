"""Putting the clear parts' hulls in place of what depth made of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.frame import Frame
from bidcd.geometry.mesh import Mesh
from bidcd.groundtruth.clear.parts import ClearParts, find_clear_parts
from bidcd.groundtruth.clear.visual_hull import Solid
from bidcd.groundtruth.observing import Observer
from bidcd.groundtruth.support import heights_above
from bidcd.learning.pretrained import WeightsUnavailableError
from bidcd.progress import Progress

GHOST_REACH = 0.03  # metres: how far from a clear part the camera's errors on it leave surfaces
NEAR_HULL = 0.003
MIN_PART_SHARE = 0.25  # of the fused surface in a hull. With less on parts, the hull is of a container
UNSURE_RIM = 0.005  # metres at the outside of the margin, where a wall that is cut off looks like a part
MIN_HEIGHT = 2.0  # in `Site.unit`: the support stays, also under a part


@dataclass(frozen=True, eq=False)
class LabelledMesh:
    mesh: Mesh
    is_part: Array  # by vertex, outside the workspace too
    is_clear: Array
    gaps: dict[str, str] = field(default_factory=dict)  # findings about what it is known to lack


def with_clear_parts(
    fused: LabelledMesh, key_frames: Sequence[Frame], observer: Observer, progress: Progress
) -> LabelledMesh:
    site, mesh = observer.site, fused.mesh
    if not site.suspect_regions or site.base_from_support is None:
        return fused

    frames = {frame.id: frame for frame in key_frames}
    thumbnails = [observer.view_of[frame_id].small_frame for frame_id in frames]

    def refined_frame(frame_id: int) -> Frame:
        view = observer.view_of[frame_id]
        return replace(frames[frame_id].corrected(view.depth_correction), base_from_camera=view.pose)

    support = site.base_from_support
    is_raised = heights_above(support, mesh.vertices) > MIN_HEIGHT * site.unit
    raised = mesh.vertices[is_raised]
    classified = site.workspace.grown(max(observer.settings.workspace_margin - UNSURE_RIM, 0))
    is_sure_part = fused.is_part[is_raised] & classified.contains(raised)

    def is_container(solid: Solid) -> bool:
        is_part = is_sure_part[solid.contains(raised, NEAR_HULL)]
        return bool(np.count_nonzero(is_part) < MIN_PART_SHARE * len(is_part))

    try:
        parts = find_clear_parts(
            site.suspect_regions, thumbnails, refined_frame, support, raised, is_container, progress
        )
    except WeightsUnavailableError as error:
        finding = f"The scene seems to hold clear parts, which were not shaped. {error}"
        return replace(fused, gaps={"segmenter": finding})

    is_kept = _is_outside(mesh, parts, is_raised)
    joined = Mesh.joined([mesh.keeping(is_kept), *parts.meshes])
    is_part = fused.is_part[np.unique(mesh.triangles[is_kept])]
    is_clear = np.arange(len(joined.vertices)) >= len(is_part)
    is_part = np.concatenate([is_part, is_clear[is_clear]])
    mesh = Mesh(joined.vertices.astype(np.float32), joined.triangles.astype(np.int32))
    return LabelledMesh(mesh, is_part, is_clear, _findings(parts))


def _is_outside(mesh: Mesh, parts: ClearParts, is_raised: Array) -> Array:
    """Which triangles are neither inside a clear part nor the camera's errors around one."""
    # A triangle that crosses a part's surface stays, so that no gap opens between the part and what it stands on.
    is_outside = np.asarray(~(is_raised & parts.enclose(mesh.vertices))[mesh.triangles].all(axis=1))

    # What is real near a part reaches down to the support, or away from the part. The errors float.
    is_near = np.zeros_like(is_raised)
    is_near[is_raised] = parts.are_near(mesh.vertices[is_raised], GHOST_REACH)
    pieces = mesh.pieces(is_outside)
    is_anchored = np.isin(pieces, pieces[~is_near])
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
