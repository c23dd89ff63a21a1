"""From a fused scene and some CAD models to the models' poses in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidcd.groundtruth.cad.fused_scene import FusedScene
from bidcd.groundtruth.cad.merging import without_parts
from bidcd.groundtruth.cad.model import CadModel
from bidcd.groundtruth.cad.placement import Placement
from bidcd.groundtruth.cad.point_pairs import PointPairTable
from bidcd.groundtruth.cad.selection import Rejection, Selection
from bidcd.groundtruth.cad.shape import Shape
from bidcd.groundtruth.cad.symmetry import have_one_shape
from bidcd.groundtruth.model import FusedModel
from bidcd.groundtruth.scene_setup import SceneSetup
from bidcd.groundtruth.views import Observation
from bidcd.parallel import parallel_map
from bidcd.progress import Progress, silent
from bidcd.scenes.placed_parts import PartPlace

# What a model pays for its surface in free space, in each search. Fusion loses faces that mirror the table, so the
# cost is lowered once the plain cases are placed.
FREE_SPACE_COSTS = 1.5, 0.5, 0.5, 0.5
MIN_SEARCHES = 2
MIN_UNEXPLAINED_POINTS = 30
SAME_PLACE = 0.15  # between two centres, as a share of the removed part's diameter
SAME_SIZE = 1.5  # the ratio of two diameters


@dataclass(frozen=True, eq=False)
class PlacedModels:
    placements: list[Placement]
    near_misses: list[Rejection]  # one for each place where a model nearly fits
    remainder: FusedModel  # the fused scene without the placed parts


def place_models(
    models: Sequence[CadModel],
    fused: FusedModel,
    views: Sequence[Observation],
    setup: SceneSetup,
    removed: Sequence[PartPlace] = (),
    progress: Progress = silent,
) -> PlacedModels:
    """Find every copy of the models in a fused scene. Nothing is placed where a person has `removed` a placement."""
    scene = FusedScene.of(fused, views, setup)
    if scene is None:
        return PlacedModels([], [], fused)
    selection = _select(_distinct_shapes(models), scene, progress)
    found = [evidence.placement for evidence in selection.accepted]
    placements = [placement for placement in found if not any(_is_at(placement, place) for place in removed)]
    return PlacedModels(placements, _near_misses(selection), without_parts(fused, placements, scene))


def _select(models: Sequence[CadModel], scene: FusedScene, progress: Progress) -> Selection:
    """Search the scene again and again, until a search places nothing more."""

    def prepare(model: CadModel) -> tuple[Shape, PointPairTable]:
        shape = Shape.of(model, scene.unit)
        return shape, PointPairTable.of(shape)

    tables = dict(progress(parallel_map(prepare, models), "Preparing models", len(models)))
    selection = Selection(scene)
    costs = progress(FREE_SPACE_COSTS, "Placing models", len(FREE_SPACE_COSTS))
    for search_number, free_space_cost in enumerate(costs, start=1):
        accepted_before = len(selection.accepted)
        selection.search(tables, free_space_cost, seed=search_number)
        selection.exclude_containers()
        found_nothing = len(selection.accepted) == accepted_before
        is_all_explained = np.count_nonzero(selection.unexplained.mask) < MIN_UNEXPLAINED_POINTS
        if is_all_explained or (found_nothing and search_number >= MIN_SEARCHES):
            break
    selection.reject_partial_fits()
    return selection


def _distinct_shapes(models: Sequence[CadModel]) -> list[CadModel]:
    """Keep only the first of the models that have one shape."""
    distinct: list[CadModel] = []
    for model in models:
        if not any(have_one_shape(model, other) for other in distinct):
            distinct.append(model)
    return distinct


def _is_at(placement: Placement, place: PartPlace) -> bool:
    """Tell whether the placement is at a recorded place, with a model of about the recorded size."""
    is_near = np.linalg.norm(placement.centre - place.centre) < SAME_PLACE * place.diameter
    size_ratio = placement.shape.model.diameter / place.diameter
    return bool(is_near and 1 / SAME_SIZE < size_ratio < SAME_SIZE)


def _near_misses(selection: Selection) -> list[Rejection]:
    """Choose the best rejection at each place that no model has taken, if the views show something like it there."""
    taken = [evidence.placement for evidence in selection.accepted]
    near_misses = []
    for rejection in sorted(selection.rejections, key=lambda rejection: -rejection.evidence.score):
        placement = rejection.evidence.placement
        if rejection.evidence.is_near_miss and not any(placement.overlaps(other) for other in taken):
            near_misses.append(rejection)
            taken.append(placement)
    return near_misses
