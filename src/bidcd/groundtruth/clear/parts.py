"""From suspect regions to closed meshes of the clear parts in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.mesh import Mesh
from bidcd.groundtruth.clear.close_ups import CloseUpSource
from bidcd.groundtruth.clear.detection import SuspectRegion
from bidcd.groundtruth.clear.tracing import FINAL, ROUGH, PartTracer
from bidcd.groundtruth.clear.visual_hull import Solid
from bidcd.learning.segment_anything import SegmentAnything
from bidcd.progress import Progress, silent

SEED_SPACING = 0.025
MAX_SEEDS = 32
SEED_VIEWS = 12
MIN_SEED_AGREEMENT = 0.4
MAX_SHARED_VOLUME = 0.3  # of a hull: with more inside another, both are of one part
ROUGH_PASSES = 2
MIN_AGREEMENT = 0.75
CORE_BLUR = 0.01  # how far around a part depth fails as well
MIN_CORE_EXPLAINED = 0.8


@dataclass(frozen=True, eq=False)
class ClearParts:
    solids: list[Solid]
    unresolved: list[SuspectRegion]  # those that the parts do not explain

    @property
    def meshes(self) -> list[Mesh]:
        """Each part's closed surface, in the base frame."""
        return [solid.mesh for solid in self.solids]

    def contains(self, points: Points, margin: float = 0.0) -> Array:
        """Which points of the base frame are in a part, or within `margin` of one."""
        return _contain(self.solids, points, margin)


def find_clear_parts(
    regions: Sequence[SuspectRegion],
    thumbnails: Sequence[Frame],
    read_frame: Callable[[int], Frame],
    base_from_support: Transform,
    progress: Progress = silent,
) -> ClearParts:
    """Shape the parts in some regions by their silhouettes. `read_frame` gives a thumbnail's full frame by its id.

    Raises `WeightsUnavailableError` if there are regions and the segmenter cannot be had.
    """
    if not regions:
        return ClearParts([], [])
    source = CloseUpSource(thumbnails, read_frame, SegmentAnything(), progress)
    solids: list[Solid] = []
    for region in regions:
        if not _explain(solids, region):
            tracer = PartTracer(source.around(region.extent), source.segmenter, base_from_support)
            solids += _traced(_seeded(region, solids, tracer), solids, tracer)
    return ClearParts(solids, [region for region in regions if not _explain(solids, region)])


def _seeded(region: SuspectRegion, known: Sequence[Solid], tracer: PartTracer) -> list[Solid]:
    """Coarse hulls of distinct new objects. Seeds compete, since one between two parts gives a blend of both."""
    sparse_tracer = replace(tracer, close_ups=tracer.close_ups[:: max(len(tracer.close_ups) // SEED_VIEWS, 1)])
    candidates = []
    for seed in _seeds(region.core):
        trace = sparse_tracer.from_seed(seed, region.extent)
        candidates.append((trace.agreement, trace.solid))
    found: list[Solid] = []
    for agreement, solid in sorted(candidates, key=lambda candidate: -candidate[0]):
        if agreement >= MIN_SEED_AGREEMENT and _is_distinct(solid, [*known, *found]):
            found.append(solid)
    return found


def _seeds(core: Points) -> list[Points]:
    seeds: list[Points] = []
    while len(core) and len(seeds) < MAX_SEEDS:
        seeds.append(core[0])
        core = core[np.linalg.norm(core - core[0], axis=1) > SEED_SPACING]
    return seeds


def _traced(solids: list[Solid], known: Sequence[Solid], tracer: PartTracer) -> list[Solid]:
    """Refine hulls in turn, each among the others, and drop those on which the views do not agree."""
    for settings in [*[ROUGH] * ROUGH_PASSES, FINAL]:
        waiting, solids = solids, []
        while waiting:
            solid, *waiting = waiting
            trace = tracer.refined(solid, [*known, *solids, *waiting], settings)
            needed = MIN_AGREEMENT if settings is FINAL else MIN_SEED_AGREEMENT
            if trace.agreement >= needed and _is_distinct(trace.solid, [*known, *solids]):
                solids.append(trace.solid)
    return solids


def _is_distinct(solid: Solid, others: Sequence[Solid]) -> bool:
    return all(
        max(other.contains(solid.points).mean(), solid.contains(other.points).mean()) < MAX_SHARED_VOLUME
        for other in others
    )


def _explain(solids: Sequence[Solid], region: SuspectRegion) -> bool:
    return bool(_contain(solids, region.core, CORE_BLUR).mean() >= MIN_CORE_EXPLAINED)


def _contain(solids: Sequence[Solid], points: Points, margin: float) -> Array:
    contained = np.zeros(points.shape[:-1], bool)
    for solid in solids:
        contained |= solid.contains(points, margin)
    return contained
