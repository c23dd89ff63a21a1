"""From suspect regions to closed meshes of the clear parts in them. Lengths are metres."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.mesh import Mesh
from bidcd.groundtruth.clear.carving import FINAL, ROUGH, HullCarver
from bidcd.groundtruth.clear.close_ups import CloseUpSource
from bidcd.groundtruth.clear.detection import SuspectRegion
from bidcd.groundtruth.clear.extension import extended_to_support
from bidcd.groundtruth.clear.hull_fit import HullFit
from bidcd.groundtruth.clear.lids import has_lid
from bidcd.groundtruth.clear.visual_hull import VoxelSolid
from bidcd.learning.segment_anything import SegmentAnything
from bidcd.progress import Progress, silent

SEED_SPACING = 0.025
MAX_SEEDS = 32
ROUGH_VIEWS = 14
ROUGH_PASSES = 2
MIN_ROUGH_IOU = 0.4
FINAL_VIEWS = 28
MIN_FINAL_IOU = 0.75
MAX_SHARED_VOLUME = 0.3  # of a hull: with more inside another, both are of one part
CORE_MARGIN = 0.01  # how far around a part depth fails as well
MIN_CORE_EXPLAINED = 0.8  # the share of a region's core that must lie in hulls, or within that margin


@dataclass(frozen=True, eq=False)
class ClearParts:
    """The clear parts that were shaped, and what is still in doubt."""

    solids: list[VoxelSolid]
    unresolved: list[SuspectRegion]  # the regions that the parts do not explain
    lidless: list[VoxelSolid]  # those of the solids whose top no reading confirms

    @property
    def meshes(self) -> list[Mesh]:
        """Each part's closed surface, in the base frame."""
        return [solid.mesh for solid in self.solids]

    def enclose(self, points: Points) -> Array:
        """Tell which points of the base frame are inside a part."""
        enclosed = np.zeros(len(points), bool)
        for solid in self.solids:
            enclosed |= solid.distance_at(points) > 0
        return enclosed

    def are_near(self, points: Points, margin: float) -> Array:
        """Tell which points of the base frame are inside a part, or within `margin` metres of one."""
        return _is_in_any(self.solids, points, margin)


def find_clear_parts(
    regions: Sequence[SuspectRegion],
    thumbnails: Sequence[Frame],
    read_frame: Callable[[int], Frame],
    base_from_support: Transform,
    raised: Points,
    is_container: Callable[[VoxelSolid], bool],
    progress: Progress = silent,
) -> ClearParts:
    """Shape the parts in some regions by their silhouettes. `read_frame` gives a thumbnail's full frame by its id.

    `raised` is the fused surface that stands clear of the support, as points of the base frame.
    Hulls for which `is_container` holds are dropped, since depth fails on the steep wall of a bin too.
    Raises `WeightsUnavailableError` if there are regions and the segmenter cannot be had.
    """
    if not regions:
        return ClearParts([], [], [])
    source = CloseUpSource(thumbnails, read_frame, SegmentAnything(), progress)

    def carver_around(points: Points, views: int) -> HullCarver:
        return HullCarver(source.around(points, views), source.segmenter, base_from_support)

    rough: list[VoxelSolid] = []
    containers: list[VoxelSolid] = []
    for region in regions:
        if _is_explained(region, rough):
            continue
        carver = carver_around(region.extent, ROUGH_VIEWS)
        seed_hulls = _seed_hulls(region, rough, carver)
        for solid in _rough_hulls(seed_hulls, rough, carver):
            if is_container(solid):
                containers.append(solid)
            else:
                rough.append(solid)

    # Each part now gets close-ups of its own, in which its edges and spouts are larger.
    solids: list[VoxelSolid] = []
    lidless = []
    for index, solid in enumerate(rough):
        neighbours = [*solids, *rough[index + 1 :]]
        other_surfaces = np.vstack([raised, *(other.mesh.vertices for other in neighbours)])
        # Masks end where the prompt does, so a short hull would stay short. They carve off again what is not there.
        prompt = extended_to_support(solid, other_surfaces)
        carver = carver_around(prompt.mesh.vertices, FINAL_VIEWS)
        fit = _final_hull(prompt, neighbours, carver)
        if fit.iou >= MIN_FINAL_IOU and _is_distinct(fit.solid, solids):
            solids.append(fit.solid)
            if not has_lid(fit.solid, carver.frames):
                lidless.append(fit.solid)
    unresolved = [region for region in regions if not _is_explained(region, [*solids, *containers])]
    return ClearParts(solids, unresolved, lidless)


def _seed_hulls(region: SuspectRegion, known: Sequence[VoxelSolid], carver: HullCarver) -> list[VoxelSolid]:
    """Carve coarse hulls of distinct new objects. Seeds compete, since one between two parts gives a blend of both."""
    candidates = []
    for seed in _seeds(region.core):
        fit = carver.from_seed(seed, region.extent)
        candidates.append((fit.iou, fit.solid))  # without the masks, which take much memory
    found: list[VoxelSolid] = []
    for iou, solid in sorted(candidates, key=lambda candidate: -candidate[0]):
        if iou >= MIN_ROUGH_IOU and _is_distinct(solid, [*known, *found]):
            found.append(solid)
    return found


def _seeds(core: Points) -> list[Points]:
    """Pick points that are `SEED_SPACING` apart, the surest first."""
    seeds: list[Points] = []
    while len(core) and len(seeds) < MAX_SEEDS:
        seeds.append(core[0])
        core = core[np.linalg.norm(core - core[0], axis=1) > SEED_SPACING]
    return seeds


def _rough_hulls(solids: list[VoxelSolid], known: Sequence[VoxelSolid], carver: HullCarver) -> list[VoxelSolid]:
    """Refine hulls in turn, each among the others, and drop those on which the views do not agree."""
    for _ in range(ROUGH_PASSES):
        kept: list[VoxelSolid] = []
        for index, solid in enumerate(solids):
            waiting = solids[index + 1 :]
            fit = carver.refined(solid, [*known, *kept, *waiting], ROUGH)
            if fit.iou >= MIN_ROUGH_IOU and _is_distinct(fit.solid, [*known, *kept]):
                kept.append(fit.solid)
        solids = kept
    return solids


def _final_hull(solid: VoxelSolid, neighbours: Sequence[VoxelSolid], carver: HullCarver) -> HullFit:
    fit = carver.refined(solid, neighbours, ROUGH)
    if fit.solid.is_empty:
        return fit
    return carver.refined(fit.solid, neighbours, FINAL)


def _is_distinct(solid: VoxelSolid, others: Sequence[VoxelSolid]) -> bool:
    return all(_shared_volume(solid, other) < MAX_SHARED_VOLUME for other in others)


def _shared_volume(first: VoxelSolid, second: VoxelSolid) -> float:
    """Give the larger of the shares that each solid has inside the other."""
    return float(max(second.contains(first.points).mean(), first.contains(second.points).mean()))


def _is_explained(region: SuspectRegion, solids: Sequence[VoxelSolid]) -> bool:
    return bool(_is_in_any(solids, region.core, CORE_MARGIN).mean() >= MIN_CORE_EXPLAINED)


def _is_in_any(solids: Sequence[VoxelSolid], points: Points, margin: float) -> Array:
    is_inside = np.zeros(len(points), bool)
    for solid in solids:
        is_inside |= solid.contains(points, margin)
    return is_inside
