"""From a fused scene and some CAD models to the models' places in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidcd.groundtruth.cad.fused_scene import FusedScene
from bidcd.groundtruth.cad.merging import without_parts
from bidcd.groundtruth.cad.model import CadModel
from bidcd.groundtruth.cad.selection import Doubt, Selection
from bidcd.groundtruth.cad.shape import Placement, Shape
from bidcd.groundtruth.cad.symmetry import have_one_shape
from bidcd.groundtruth.cad.voting import PairTable
from bidcd.groundtruth.model import Model
from bidcd.groundtruth.site import Site
from bidcd.groundtruth.views import Observation
from bidcd.parallel import parallel_map
from bidcd.progress import Progress, silent
from bidcd.scenes.placed_parts import PartPlace

# What a model pays for surface in free space, in each search. Fusion loses faces that mirror the table, so once the
# plain cases are placed, what is left is searched with more patience for that.
FREE_SPACE_COSTS = 1.5, 0.5, 0.5, 0.5
MIN_SEARCHES = 2
MIN_OPEN_POINTS = 30
SAME_PLACE = 0.15  # of a removed part's diameter
SAME_SIZE = 1.5  # as a ratio of diameters


@dataclass(frozen=True, eq=False)
class PlacedModels:
    placements: list[Placement]
    doubts: list[Doubt]  # one for each place where a model nearly fits
    remainder: Model  # the fused scene without what the placements stand for


def place_models(
    models: Sequence[CadModel],
    fused: Model,
    views: Sequence[Observation],
    site: Site,
    removed: Sequence[PartPlace] = (),
    progress: Progress = silent,
) -> PlacedModels:
    """Find every copy of the models in a fused scene. Nothing is placed where a person has `removed` a placement."""
    scene = FusedScene.of(fused, views, site)
    if scene is None:
        return PlacedModels([], [], fused)
    selection = select(models, scene, progress)
    found = [evidence.placement for evidence in selection.placed]
    placements = [placement for placement in found if not any(is_at(placement, place) for place in removed)]
    return PlacedModels(placements, _worth_reporting(selection), without_parts(fused, placements, scene))


def select(models: Sequence[CadModel], scene: FusedScene, progress: Progress = silent) -> Selection:
    """Search the scene again and again, until a search places nothing more."""

    def prepared(model: CadModel) -> tuple[Shape, PairTable]:
        shape = Shape.of(model, scene.unit)
        return shape, PairTable.of(shape)

    distinct = distinct_shapes(models)
    tables = dict(progress(parallel_map(prepared, distinct), "Preparing models", len(distinct)))
    selection = Selection(scene)
    for number, cost in enumerate(progress(FREE_SPACE_COSTS, "Placing models", len(FREE_SPACE_COSTS)), start=1):
        before = len(selection.placed)
        selection.search(tables, cost, seed=number)
        selection.close_containers()
        is_fruitless = number >= MIN_SEARCHES and len(selection.placed) == before
        if is_fruitless or np.count_nonzero(selection.left.is_open) < MIN_OPEN_POINTS:
            break
    selection.withdraw_pieces()
    return selection


def distinct_shapes(models: Sequence[CadModel]) -> list[CadModel]:
    """Of the models that have one shape, keep the first."""
    distinct: list[CadModel] = []
    for model in models:
        if not any(have_one_shape(model, other) for other in distinct):
            distinct.append(model)
    return distinct


def is_at(placement: Placement, place: PartPlace) -> bool:
    """Whether a model of about that size is at that place."""
    is_near = np.linalg.norm(placement.centre - place.centre) < SAME_PLACE * place.diameter
    return bool(is_near and 1 / SAME_SIZE < placement.shape.model.diameter / place.diameter < SAME_SIZE)


def _worth_reporting(selection: Selection) -> list[Doubt]:
    """Choose the best doubt at each place that no model has taken, if the views show something like it there."""
    taken = [evidence.placement for evidence in selection.placed]
    reported = []
    for doubt in sorted(selection.doubts, key=lambda doubt: -doubt.evidence.worth):
        placement = doubt.evidence.placement
        if doubt.evidence.is_near_miss and not any(placement.overlaps(other) for other in taken):
            reported.append(doubt)
            taken.append(placement)
    return reported
