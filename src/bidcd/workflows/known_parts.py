"""What `bidcd gt --parts` adds to a dataset: numbered models, BOP's annotations, and each placed part's residuals."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bidcd.config.parts import PartsFolder
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Depth
from bidcd.geometry.frame import Frame
from bidcd.groundtruth.cad.drawing import CadLabels
from bidcd.groundtruth.cad.library import read_models
from bidcd.groundtruth.cad.model import CadModel
from bidcd.groundtruth.cad.placing import PlacedModels
from bidcd.groundtruth.cad.shape import Placement
from bidcd.groundtruth.cad.symmetry import find_symmetries
from bidcd.scenes.bop_annotations import AnnotationWriter
from bidcd.scenes.bop_models import SYMMETRY_KEYS, ModelsFolder, bop_id, read_entries
from bidcd.scenes.layout import MODELS_FOLDER
from bidcd.scenes.placed_parts import ComparedDepth, KnownParts, PartPlace, PlacedPart, UnsurePart
from bidcd.scoring import Score, residual_of


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The models to look for, and the placements that a person has ruled out."""

    object_ids: dict[CadModel, int]  # in the order of the ids, so that of two with one shape the older is used
    removed: Sequence[PartPlace]

    @classmethod
    def of(cls, parts: PartsFolder, scene: Path, removed: Sequence[PartPlace]) -> "Catalogue":
        """Read a folder's models, and add the new ones to the `models/` beside a scene that is about to be made."""
        if scene.name == MODELS_FOLDER:
            raise BidcdError(f"{scene} is where the CAD models go, so no recording may have that name. Rename it.")
        models = read_models(parts)
        source = Path(parts.folder) if Path(parts.folder).is_dir() else Path(parts.folder).parent
        stated = read_entries(source)
        object_ids = {}
        with ModelsFolder.opened(scene.parent) as folder:
            # Files that bring their own id go first, so that no other takes it.
            for model in sorted(models, key=lambda model: bop_id(Path(model.name)) is None):
                file = source / model.name
                object_id = folder.id_of(model.mesh, file)
                if object_id is None:
                    symmetries = _symmetries(model, stated.get(bop_id(file) or -1) if parts.unit == "mm" else None)
                    object_id = folder.add(model.mesh, file, model.diameter, symmetries)
                object_ids[model] = object_id
        return cls(dict(sorted(object_ids.items(), key=lambda item: item[1])), removed)


def _symmetries(model: CadModel, stated: Mapping[str, Any] | None) -> dict[str, Any]:
    """Those of a BOP folder are kept, since they allow for textures too."""
    if stated is None:
        return find_symmetries(model).to_values()
    return {key: stated[key] for key in SYMMETRY_KEYS if key in stated}


class PartsWriter:
    """Writes a scene's annotations and gathers its residuals. Threads may add different frames at once."""

    def __init__(self, folder: Path, placed: PlacedModels, catalogue: Catalogue) -> None:
        self._placed, self._catalogue = placed, catalogue
        self._object_ids = [catalogue.object_ids[placement.shape.model] for placement in placed.placements]
        self._annotations = AnnotationWriter(folder, self._object_ids)
        self._scores: dict[int, list[dict[ComparedDepth, Score]]] = {}  # by frame and instance

    def add_frame(self, frame: Frame, labels: CadLabels) -> None:
        self._annotations.add_frame(frame, labels.sightings)
        depths: dict[ComparedDepth, Depth] = {"raw": frame.depth, "fused": labels.fused.depth_gt}
        self._scores[frame.id] = [
            {
                name: Score.of(depth[one.window], labels.depth_gt[one.window], one.visible)
                for name, depth in depths.items()
            }
            for one in labels.sightings
        ]

    def finish(self) -> KnownParts:
        self._annotations.finish()
        by_instance = zip(*(self._scores[frame_id] for frame_id in sorted(self._scores)), strict=True)
        placed = map(_placed_part, self._placed.placements, self._object_ids, by_instance)
        unsure = (UnsurePart(**_place(doubt.evidence.placement), reason=doubt.reason) for doubt in self._placed.doubts)
        return KnownParts(models=len(self._catalogue.object_ids), placed=tuple(placed), unsure=tuple(unsure))


def _placed_part(placement: Placement, object_id: int, scores: Iterable[Mapping[ComparedDepth, Score]]) -> PlacedPart:
    totals: dict[ComparedDepth, Score] = {}
    for of_frame in scores:
        totals = {name: totals.get(name, Score()) + score for name, score in of_frame.items()}
    residuals = {name: residual_of(total) for name, total in totals.items() if total.valid}
    pose = placement.base_from_part.tolist()
    return PlacedPart(**_place(placement), object_id=object_id, base_from_part=pose, residuals=residuals)


def _place(placement: Placement) -> dict[str, Any]:
    model = placement.shape.model
    return {"name": model.name, "centre": placement.centre.tolist(), "diameter": model.diameter}
