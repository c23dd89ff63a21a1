"""The scene's surface: fused depth, reshaped where things stand on the support, and joined with the clear parts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.blocks import SIDE
from bidcd.geometry.frame import Frame
from bidcd.geometry.mesh import Mesh
from bidcd.groundtruth.clear_surfaces import LabelledMesh, with_clear_parts
from bidcd.groundtruth.fusion import TsdfVolume, integrate
from bidcd.groundtruth.key_frames import Frames
from bidcd.groundtruth.lattice import Lattice
from bidcd.groundtruth.model import FusedModel
from bidcd.groundtruth.preprocessing import Preprocessor
from bidcd.groundtruth.scene_setup import SceneSetup
from bidcd.groundtruth.shaping.shapes import Shapes, find_shapes, why_no_shapes
from bidcd.groundtruth.support import heights_above
from bidcd.groundtruth.views import Observation
from bidcd.parallel import parallel_map
from bidcd.progress import Progress

COARSENESS = 4  # the side of a coarse voxel, in fine ones

# In `SceneSetup.unit`. A part is a raised piece of surface that somewhere stands clear of the support's own unevenness.
RAISED, SURELY_RAISED = 1.5, 5.0


@dataclass(frozen=True, eq=False)
class SceneSurface:
    model: FusedModel
    method: str  # the one that was used, with the reason if another was asked for
    findings: dict[str, str]  # about what the model is known to lack


def fuse(frames: Frames, key_frames: Sequence[Frame], preprocessor: Preprocessor, progress: Progress) -> SceneSurface:
    """Integrate all frames into a mesh, and label its vertices."""
    setup, settings = preprocessor.setup, preprocessor.settings
    key_ids = {frame.id for frame in key_frames}
    key_views = list(parallel_map(preprocessor.preprocess, key_frames))
    thumbnails = {view.id: preprocessor.thumbnail_observation(view) for view in preprocessor.views}
    other_thumbnails = [thumbnail for frame_id, thumbnail in thumbnails.items() if frame_id not in key_ids]
    views_in_memory = [*key_views, *other_thumbnails]

    def full_size_views() -> Iterator[Observation]:
        yield from key_views
        if other_thumbnails:  # otherwise the recording need not be read again
            yield from parallel_map(preprocessor.preprocess, (frame for frame in frames if frame.id not in key_ids))

    fine = _fine_volume(views_in_memory, setup)
    coarse = _coarse_volume(thumbnails.values(), setup)
    method, shapes = _run_shape_network(key_views, fine.lattice, preprocessor, progress)
    integrate(progress(full_size_views(), "Fusing", len(frames)), [fine, coarse])
    mesh = _extract_mesh(fine, coarse, shapes, preprocessor)
    del fine, coarse  # before the segmenter takes its memory

    labelled = LabelledMesh(mesh, _is_part(mesh, setup, shapes), is_clear=np.zeros(len(mesh.vertices), bool))
    if settings.method == "outlines":
        labelled = with_clear_parts(labelled, key_frames, preprocessor, progress)
    is_part = labelled.is_clear | (labelled.is_part & setup.workspace.contains(labelled.mesh.vertices))
    model = FusedModel.of(labelled.mesh, is_part, labelled.is_clear, views_in_memory)
    return SceneSurface(model, method, labelled.findings)


def _run_shape_network(
    views: Sequence[Observation], lattice: Lattice, preprocessor: Preprocessor, progress: Progress
) -> tuple[str, Shapes | None]:
    """Return the method that can be used, and the network's shapes if that method has any."""
    if preprocessor.settings.method == "paper":
        return "paper", None
    if reason := why_no_shapes(views, preprocessor.setup):
        return f"paper ({reason})", None
    return "outlines", find_shapes(views, preprocessor.setup, lattice, progress)


def _fine_volume(views: Iterable[Observation], setup: SceneSetup) -> TsdfVolume:
    """Allocate fine voxels in the bounds, and far enough beyond them to overlap the coarse ones."""
    extent = setup.bounds.grown((SIDE + COARSENESS) * setup.voxel)
    return TsdfVolume.around(views, _lattice(setup, setup.voxel), extent.contains)


def _coarse_volume(views: Iterable[Observation], setup: SceneSetup) -> TsdfVolume:
    """Allocate coarse voxels for what is seen through the bounds, which is most of the surface and seen from afar."""
    voxel = COARSENESS * setup.voxel
    block_size = SIDE * voxel
    lower = setup.bounds.limits[:, 0] + block_size
    upper = setup.bounds.limits[:, 1] - block_size

    def may_leave_bounds(block_centres: Points) -> Array:
        return np.asarray(np.any((block_centres < lower) | (block_centres > upper), axis=1))

    return TsdfVolume.around(views, _lattice(setup, voxel), may_leave_bounds)


def _lattice(setup: SceneSetup, voxel: float) -> Lattice:
    base_from_support = np.eye(4) if setup.base_from_support is None else setup.base_from_support
    return Lattice.on(base_from_support, voxel)


def _extract_mesh(fine: TsdfVolume, coarse: TsdfVolume, shapes: Shapes | None, preprocessor: Preprocessor) -> Mesh:
    """Mesh the fine volume, with the network's shapes in it, and join it with the coarse one outside the bounds."""
    setup, settings = preprocessor.setup, preprocessor.settings
    min_views = min(settings.min_views, len(preprocessor.views))

    def mesh_of(volume: TsdfVolume) -> Mesh:
        # Where the network looks after the parts, whatever else most views see through is a stray reading.
        field = volume.field(min_views, carves_free_space=shapes is not None)
        if shapes and volume is fine:
            field = field.overwritten_by(shapes.field)
        return field.mesh(volume.lattice).without_small_pieces(settings.min_cluster_area)

    fine_mesh, coarse_mesh = parallel_map(mesh_of, [fine, coarse])
    is_in_bounds = np.asarray(setup.bounds.contains(coarse_mesh.vertices)[coarse_mesh.triangles].all(axis=1))
    mesh = Mesh.joined([fine_mesh, coarse_mesh.keeping(~is_in_bounds)])
    if not len(mesh.triangles):
        raise BidcdError(
            "Fusion left no surface. Check the depth unit, the poses' direction and the workspace, "
            "and that groundtruth.voxel is no finer than a pixel."
        )
    return mesh


def _is_part(mesh: Mesh, setup: SceneSetup, shapes: Shapes | None) -> Array:
    """Tell, by vertex, whether it belongs to neither the support nor a container."""
    if setup.base_from_support is None:
        return np.ones(len(mesh.vertices), bool)
    heights = heights_above(setup.base_from_support, mesh.vertices) / setup.unit
    is_raised = setup.workspace.contains(mesh.vertices) & (heights > RAISED)
    piece_of = mesh.pieces(np.asarray(is_raised[mesh.triangles].all(axis=1)))
    is_on_raised_piece = np.isin(piece_of, piece_of[heights > SURELY_RAISED])
    return shapes.is_part(mesh.vertices, is_on_raised_piece) if shapes else is_on_raised_piece
