"""Putting the clear parts' hulls in place of what depth made of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.frame import Frame
from bidcd.geometry.mesh import Mesh
from bidcd.groundtruth.clear.parts import find_clear_parts
from bidcd.groundtruth.observing import Observer
from bidcd.groundtruth.support import heights_above
from bidcd.learning.pretrained import WeightsUnavailableError
from bidcd.progress import Progress

FRINGE = 0.006  # metres: a fused surface this near to a clear part is the camera's error on it
MIN_HEIGHT = 2.0  # in `Site.unit`: the support stays, also under a part


def with_clear_parts(
    mesh: Mesh, is_part: Array, key_frames: Sequence[Frame], observer: Observer, progress: Progress
) -> tuple[Mesh, Array, dict[str, str]]:
    """The mesh with the clear parts, which of its vertices are on parts, and findings about what it still lacks."""
    site = observer.site
    if not site.suspect_regions or site.base_from_support is None:
        return mesh, is_part, {}

    frames = {frame.id: frame for frame in key_frames}
    thumbnails = [observer.view_of[frame_id].small_frame for frame_id in frames]

    def refined_frame(frame_id: int) -> Frame:
        view = observer.view_of[frame_id]
        return replace(frames[frame_id].corrected(view.depth_correction), base_from_camera=view.pose)

    try:
        parts = find_clear_parts(site.suspect_regions, thumbnails, refined_frame, site.base_from_support, progress)
    except WeightsUnavailableError as error:
        return mesh, is_part, {"segmenter": f"The scene seems to hold clear parts, which were not shaped. {error}"}

    is_raised = heights_above(site.base_from_support, mesh.vertices) > MIN_HEIGHT * site.unit
    is_false = is_raised & parts.contains(mesh.vertices, FRINGE)
    is_kept = np.asarray(~is_false[mesh.triangles].any(axis=1))
    joined = Mesh.joined([mesh.keeping(is_kept), *parts.meshes])
    kept_parts = is_part[np.unique(mesh.triangles[is_kept])]
    is_part = np.pad(kept_parts, (0, len(joined.vertices) - len(kept_parts)), constant_values=True)

    findings = {}
    if parts.unresolved:
        places = "; ".join(", ".join(f"{x:.2f}" for x in region.core.mean(axis=0)) for region in parts.unresolved)
        findings["unshaped"] = (
            f"Depth fails, as it does on a clear part, and no shape was found at x, y, z = {places} m."
        )
    return Mesh(joined.vertices.astype(np.float32), joined.triangles.astype(np.int32)), is_part, findings
