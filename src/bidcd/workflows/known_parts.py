"""What `bidcd gt --parts` adds to a dataset: numbered models, BOP's annotations, and each placed part's residuals."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bidcd.config.parts import PartsFolder
from bidcd.errors import BidcdError
from bidcd.geometry.frame import Frame
from bidcd.groundtruth.cad.drawing import CadLabels
from bidcd.groundtruth.cad.library import read_models
from bidcd.groundtruth.cad.model import CadModel
from bidcd.groundtruth.cad.placement import Placement
from bidcd.groundtruth.cad.placing import PlacedModels
from bidcd.groundtruth.cad.symmetry import find_symmetries
from bidcd.scenes.bop_annotations import AnnotationWriter, PartInFrame
from bidcd.scenes.bop_models import SYMMETRY_KEYS, ModelsFolder, bop_id, read_entries
from bidcd.scenes.layout import MODELS_FOLDER
from bidcd.scenes.placed_parts import ComparedDepth, KnownParts, PartPlace, PartResidual, PlacedPart, UnsurePart
from bidcd.scoring import Score, residual_of


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The models to look for, and the placements that a person has ruled out."""

    object_ids: dict[CadModel, int]  # sorted by id, so that the older of two models with one shape is used
    removed: Sequence[PartPlace]

    @classmethod
    def of(cls, parts: PartsFolder, scene: Path, removed: Sequence[PartPlace]) -> "Catalogue":
        """Read a folder's models, and add the new ones to the `models/` beside a scene that is about to be made."""
        if scene.name == MODELS_FOLDER:
            raise BidcdError(f"{scene} is where the CAD models go, so no recording may have that name. Rename it.")
        models = read_models(parts)
        path = Path(parts.folder)
        cad_folder = path if path.is_dir() else path.parent
        bop_entries = read_entries(cad_folder)
        object_ids = {}
        with ModelsFolder.opened(scene.parent) as models_folder:
            # Files that bring their own id go first, so that no other takes it.
            for model in sorted(models, key=lambda model: bop_id(Path(model.name)) is None):
                file = cad_folder / model.name
                object_id = models_folder.id_of(model.mesh, file)
                if object_id is None:
                    own_id = bop_id(file)
                    bop_entry = bop_entries.get(own_id) if own_id and parts.unit == "mm" else None
                    symmetries = _symmetries(model, bop_entry)
                    object_id = models_folder.add(model.mesh, file, model.diameter, symmetries)
                models_folder.write_if_missing(object_id, model.mesh)
                object_ids[model] = object_id
        by_id = sorted(object_ids, key=lambda model: object_ids[model])
        return cls({model: object_ids[model] for model in by_id}, removed)


def _symmetries(model: CadModel, bop_entry: Mapping[str, Any] | None) -> dict[str, Any]:
    """Find a model's symmetries, unless its BOP folder states them. Those allow for textures too."""
    if bop_entry is None:
        return find_symmetries(model).to_values()
    return {key: bop_entry[key] for key in SYMMETRY_KEYS if key in bop_entry}


class PartsWriter:
    """Writes a scene's annotations and gathers its residuals. Threads may add different frames at once."""

    def __init__(self, folder: Path, placed: PlacedModels, catalogue: Catalogue) -> None:
        self._placed = placed
        self._model_count = len(catalogue.object_ids)
        self._object_ids = [catalogue.object_ids[placement.shape.model] for placement in placed.placements]
        self._annotations = AnnotationWriter(folder, self._object_ids)
        self._scores: dict[int, list[dict[ComparedDepth, Score]]] = {}  # by frame and instance

    def add_frame(self, frame: Frame, labels: CadLabels) -> None:
        self._annotations.add_frame(frame, labels.sightings)
        self._scores[frame.id] = [_score_depths(frame, labels, sighting) for sighting in labels.sightings]

    def finish(self) -> KnownParts:
        """Write the annotations, and return the record of the placed parts for `scene.json`."""
        self._annotations.finish()
        by_frame = [self._scores[frame_id] for frame_id in sorted(self._scores)]
        placed = []
        for instance, placement in enumerate(self._placed.placements):
            part = PlacedPart(
                **_place_fields(placement),
                object_id=self._object_ids[instance],
                base_from_part=placement.base_from_part.tolist(),
                residuals=_residuals(of_frame[instance] for of_frame in by_frame),
            )
            placed.append(part)
        unsure = [
            UnsurePart(**_place_fields(near_miss.evidence.placement), reason=near_miss.reason)
            for near_miss in self._placed.near_misses
        ]
        return KnownParts(models=self._model_count, placed=tuple(placed), unsure=tuple(unsure))


def _score_depths(frame: Frame, labels: CadLabels, sighting: PartInFrame) -> dict[ComparedDepth, Score]:
    """Score the raw and the fused depth against a placed model, over the pixels that show it."""
    window = sighting.window
    model_depth = labels.depth_gt[window]
    return {
        "raw": Score.of(frame.depth[window], model_depth, sighting.visible),
        "fused": Score.of(labels.fused.depth_gt[window], model_depth, sighting.visible),
    }


def _residuals(by_frame: Iterable[Mapping[ComparedDepth, Score]]) -> dict[ComparedDepth, PartResidual]:
    """Add up one part's scores over the frames. A depth that has no value on the part gets no residual."""
    totals: dict[ComparedDepth, Score] = defaultdict(Score)
    for scores in by_frame:
        for name, score in scores.items():
            totals[name] += score
    return {name: residual_of(total) for name, total in totals.items() if total.valid}


def _place_fields(placement: Placement) -> dict[str, Any]:
    """Return the fields of a `PartPlace`."""
    model = placement.shape.model
    return {"name": model.name, "centre": placement.centre.tolist(), "diameter": model.diameter}
