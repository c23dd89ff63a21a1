"""From suspect regions to closed meshes of the clear parts in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.mesh import Mesh
from bidcd.groundtruth.clear.close_ups import CloseUpSource
from bidcd.groundtruth.clear.detection import SuspectRegion
from bidcd.groundtruth.clear.footing import footed
from bidcd.groundtruth.clear.lids import has_lid
from bidcd.groundtruth.clear.trace import Trace
from bidcd.groundtruth.clear.tracing import FINAL, ROUGH, PartTracer
from bidcd.groundtruth.clear.visual_hull import Solid
from bidcd.learning.segment_anything import SegmentAnything
from bidcd.progress import Progress, silent

SEED_SPACING = 0.025
MAX_SEEDS = 32
ROUGH_VIEWS = 14
FINAL_VIEWS = 28
MIN_ROUGH_AGREEMENT = 0.4
MAX_SHARED_VOLUME = 0.3  # of a hull: with more inside another, both are of one part
ROUGH_PASSES = 2
MIN_AGREEMENT = 0.75
CORE_BLUR = 0.01  # how far around a part depth fails as well
MIN_CORE_EXPLAINED = 0.8


@dataclass(frozen=True, eq=False)
class ClearParts:
    solids: list[Solid]
    unresolved: list[SuspectRegion]  # those that the parts do not explain
    lidless: list[Solid]  # those of the solids whose top no reading confirms

    @property
    def meshes(self) -> list[Mesh]:
        """Each part's closed surface, in the base frame."""
        return [solid.mesh for solid in self.solids]

    def enclose(self, points: Points) -> Array:
        """Which points of the base frame are inside a part."""
        enclosed = np.zeros(len(points), bool)
        for solid in self.solids:
            enclosed |= solid.distance_at(points) > 0
        return enclosed

    def are_near(self, points: Points, margin: float) -> Array:
        """Which points of the base frame are inside a part, or within `margin` metres of one."""
        return _in_any(self.solids, points, margin)


def find_clear_parts(
    regions: Sequence[SuspectRegion],
    thumbnails: Sequence[Frame],
    read_frame: Callable[[int], Frame],
    base_from_support: Transform,
    raised: Points,
    is_container: Callable[[Solid], bool],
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

    def tracer_around(points: Points, views: int) -> PartTracer:
        return PartTracer(source.around(points, views), source.segmenter, base_from_support)

    rough: list[Solid] = []
    containers: list[Solid] = []
    for region in regions:
        if not _explain(rough, region):
            tracer = tracer_around(region.extent, ROUGH_VIEWS)
            traced = _roughly_traced(_seeded(region, rough, tracer), rough, tracer)
            for solid in traced:
                (containers if is_container(solid) else rough).append(solid)

    # Each part now gets close-ups of its own, in which its edges and spouts are larger.
    solids: list[Solid] = []
    lidless = []
    for index, solid in enumerate(rough):
        neighbours = [*solids, *rough[index + 1 :]]
        # Masks end where the prompt does, so a short hull would stay short. They carve off again what is not there.
        prompt = footed(solid, np.vstack([raised, *(other.mesh.vertices for other in neighbours)]))
        tracer = tracer_around(prompt.mesh.vertices, FINAL_VIEWS)
        trace = _finely_traced(prompt, neighbours, tracer)
        if trace.agreement >= MIN_AGREEMENT and _is_distinct(trace.solid, solids):
            solids.append(trace.solid)
            if not has_lid(trace.solid, tracer.frames):
                lidless.append(trace.solid)
    unresolved = [region for region in regions if not _explain([*solids, *containers], region)]
    return ClearParts(solids, unresolved, lidless)


def _seeded(region: SuspectRegion, known: Sequence[Solid], tracer: PartTracer) -> list[Solid]:
    """Coarse hulls of distinct new objects. Seeds compete, since one between two parts gives a blend of both."""
    traces = (tracer.from_seed(seed, region.extent) for seed in _seeds(region.core))
    candidates = [(trace.agreement, trace.solid) for trace in traces]
    found: list[Solid] = []
    for agreement, solid in sorted(candidates, key=lambda candidate: -candidate[0]):
        if agreement >= MIN_ROUGH_AGREEMENT and _is_distinct(solid, [*known, *found]):
            found.append(solid)
    return found


def _seeds(core: Points) -> list[Points]:
    seeds: list[Points] = []
    while len(core) and len(seeds) < MAX_SEEDS:
        seeds.append(core[0])
        core = core[np.linalg.norm(core - core[0], axis=1) > SEED_SPACING]
    return seeds


def _roughly_traced(solids: list[Solid], known: Sequence[Solid], tracer: PartTracer) -> list[Solid]:
    """Refine hulls in turn, each among the others, and drop those on which the views do not agree."""
    for _ in range(ROUGH_PASSES):
        waiting, solids = solids, []
        while waiting:
            solid, *waiting = waiting
            trace = tracer.refined(solid, [*known, *solids, *waiting], ROUGH)
            if trace.agreement >= MIN_ROUGH_AGREEMENT and _is_distinct(trace.solid, [*known, *solids]):
                solids.append(trace.solid)
    return solids


def _finely_traced(solid: Solid, neighbours: Sequence[Solid], tracer: PartTracer) -> Trace:
    trace = tracer.refined(solid, neighbours, ROUGH)
    return trace if trace.solid.is_empty else tracer.refined(trace.solid, neighbours, FINAL)


def _is_distinct(solid: Solid, others: Sequence[Solid]) -> bool:
    return all(
        max(other.contains(solid.points).mean(), solid.contains(other.points).mean()) < MAX_SHARED_VOLUME
        for other in others
    )


def _explain(solids: Sequence[Solid], region: SuspectRegion) -> bool:
    return bool(_in_any(solids, region.core, CORE_BLUR).mean() >= MIN_CORE_EXPLAINED)


def _in_any(solids: Sequence[Solid], points: Points, margin: float) -> Array:
    is_inside = np.zeros(len(points), bool)
    for solid in solids:
        is_inside |= solid.contains(points, margin)
    return is_inside
