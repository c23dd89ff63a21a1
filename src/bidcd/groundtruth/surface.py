"""The scene's surface: fused depth, reshaped where things stand on the support, and joined with the clear parts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.geometry.blocks import SIDE
from bidcd.geometry.frame import Frame
from bidcd.geometry.isosurface import sparse_isosurface
from bidcd.geometry.mesh import Mesh
from bidcd.groundtruth.clear_surfaces import LabelledMesh, with_clear_parts
from bidcd.groundtruth.fusion import Field, Volume, integrate
from bidcd.groundtruth.lattice import Lattice
from bidcd.groundtruth.model import Model
from bidcd.groundtruth.observing import Frames, Observer
from bidcd.groundtruth.shaping.shapes import Shapes, find_shapes, why_no_shapes
from bidcd.groundtruth.site import Site
from bidcd.groundtruth.support import heights_above
from bidcd.groundtruth.views import Observation
from bidcd.parallel import parallel_map
from bidcd.progress import Progress

COARSENESS = 4  # fine voxels to a coarse one

# In `Site.unit`. A part is a raised piece of surface that somewhere stands clear of the support's own unevenness.
RAISED, SURELY_RAISED = 1.5, 5.0


@dataclass(frozen=True, eq=False)
class Surface:
    model: Model
    method: str  # the one that was used, with the reason if another was asked for
    gaps: dict[str, str]  # findings about what the model is known to lack


def find_surface(frames: Frames, key_frames: Sequence[Frame], observer: Observer, progress: Progress) -> Surface:
    site, settings = observer.site, observer.settings
    key_views = list(parallel_map(observer.observe, key_frames))
    key_ids = {frame.id for frame in key_frames}
    thumbnails = {view.id: observer.observe_thumbnail(view) for view in observer.views}
    best_views = [*key_views, *(view for frame_id, view in thumbnails.items() if frame_id not in key_ids)]

    volumes = _inner_volume(best_views, site), _outer_volume(thumbnails.values(), site)
    method, shapes = _shaped(key_views, volumes[0].lattice, observer, progress)
    other_frames = (frame for frame in frames if frame.id not in key_ids) if len(key_ids) < len(frames) else ()
    all_views = chain(key_views, parallel_map(observer.observe, other_frames))
    integrate(progress(all_views, "Fusing", len(frames)), volumes)
    mesh = _joined(*volumes, shapes, observer)
    del volumes  # before the segmenter takes its memory

    whole = LabelledMesh(mesh, _is_part(mesh, site, shapes), is_clear=np.zeros(len(mesh.vertices), bool))
    if settings.method == "outlines":
        whole = with_clear_parts(whole, key_frames, observer, progress)
    is_part = whole.is_clear | (whole.is_part & site.workspace.contains(whole.mesh.vertices))
    return Surface(Model.of(whole.mesh, is_part, whole.is_clear, best_views), method, whole.gaps)


def _shaped(
    views: Sequence[Observation], lattice: Lattice, observer: Observer, progress: Progress
) -> tuple[str, Shapes | None]:
    """The method that can be used, and the network's shapes if that has any."""
    if observer.settings.method == "paper":
        return "paper", None
    if reason := why_no_shapes(views, observer.site):
        return f"paper ({reason})", None
    return "outlines", find_shapes(views, observer.site, lattice, progress)


def _inner_volume(views: Iterable[Observation], site: Site) -> Volume:
    """Fine voxels in the bounds, and far enough beyond them to overlap the coarse ones."""
    reach = site.bounds.grown((SIDE + COARSENESS) * site.voxel)
    return Volume.around(views, _lattice(site, site.voxel), reach.contains)


def _outer_volume(views: Iterable[Observation], site: Site) -> Volume:
    """Coarse voxels for what is seen through the bounds: most of the surface, and seen from afar."""
    voxel = COARSENESS * site.voxel
    lower, upper = (site.bounds.limits + SIDE * voxel * np.array([1, -1])).T
    return Volume.around(views, _lattice(site, voxel), lambda centres: np.any((centres < lower) | (centres > upper), 1))


def _lattice(site: Site, voxel: float) -> Lattice:
    return Lattice.on(np.eye(4) if site.base_from_support is None else site.base_from_support, voxel)


def _joined(inner: Volume, outer: Volume, shapes: Shapes | None, observer: Observer) -> Mesh:
    site, settings = observer.site, observer.settings

    def meshed(volume: Volume, replacement: Field | None) -> Mesh:
        # Where the network looks after the parts, whatever else most views see through is a stray reading.
        field = volume.field(min(settings.min_views, len(observer.views)), drops_strays=shapes is not None)
        field = field.overwritten_by(replacement) if replacement else field
        mesh = sparse_isosurface(field.blocks, field.distances).moved(volume.lattice.base_from_voxel.astype(np.float32))
        return mesh.without_small_pieces(settings.min_cluster_area)

    fine, coarse = parallel_map(lambda pair: meshed(*pair), [(inner, shapes.field if shapes else None), (outer, None)])
    reaches_out = np.asarray(~site.bounds.contains(coarse.vertices)[coarse.triangles].all(axis=1))
    mesh = Mesh.joined([fine, coarse.keeping(reaches_out)])
    if not len(mesh.triangles):
        raise BidcdError(
            "Fusion left no surface. Check the depth unit, the poses' direction and the workspace, "
            "and that groundtruth.voxel is no finer than a pixel."
        )
    return mesh


def _is_part(mesh: Mesh, site: Site, shapes: Shapes | None) -> Array:
    """By vertex: whether it belongs to neither the support nor a container."""
    if site.base_from_support is None:
        return np.ones(len(mesh.vertices), bool)
    in_workspace = site.workspace.contains(mesh.vertices)
    heights = heights_above(site.base_from_support, mesh.vertices) / site.unit
    pieces = mesh.pieces(np.asarray((in_workspace & (heights > RAISED))[mesh.triangles].all(axis=1)))
    is_raised = np.isin(pieces, pieces[heights > SURELY_RAISED])
    return shapes.is_part(mesh.vertices, is_raised) if shapes else is_raised
