"""All that the page shows of one scene, except its images, as JSON values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bidcd.pictures import AMBIENT_LIGHT, TOWARDS_LIGHT
from bidcd.review import picture_kinds
from bidcd.review.alternatives import other_preset
from bidcd.review.figures import frame_figures, scene_figures, training_use, truth_figures
from bidcd.review.findings import ExplainedFinding, findings_of, frames_facing, worst_first
from bidcd.review.glossary import GLOSSARY
from bidcd.review.layers import layer_names
from bidcd.scenes.folder import SceneFolder


def scene_details(scene: SceneFolder, alternative: SceneFolder | None) -> dict[str, Any]:
    """Describe a scene, with its frames worst first. `alternative` is its result with the other preset."""
    findings = findings_of(scene)
    layers = layer_names(scene)
    comparison = None
    if alternative:
        layers.add("other")
        comparison = [_comparison_column(scene), _comparison_column(alternative)]
    return {
        "preset": scene.info.preset,
        "otherPreset": other_preset(scene.info),
        "lapsed": scene.curation.lapsed,
        "trainingUse": training_use(scene),
        "workspace": scene.info.workspace,
        "explainedFindings": findings,
        "figures": scene_figures(scene),
        "frames": [_frame_details(scene, frame_id, findings) for frame_id in worst_first(scene, findings)],
        "pictures": list(picture_kinds.kinds_showing(layers)),
        "comparison": comparison,
        "parts": _part_details(scene),
    }


def legends() -> dict[str, Any]:
    """Give the words and colours that the page needs to paint and explain any scene."""
    return {
        "glossary": GLOSSARY,
        "pictures": {name: kind._asdict() for name, kind in picture_kinds.PICTURE_KINDS.items()},
        "sources": {source: {"label": label, "colour": rgb} for source, (label, rgb) in picture_kinds.SOURCES.items()},
        "depthColours": picture_kinds.depth_colours().tolist(),
        "differenceColours": picture_kinds.difference_colours().tolist(),
        "missingColour": picture_kinds.MISSING_COLOUR,
        "differenceLimits": picture_kinds.DIFFERENCE_LIMITS_MM,
        "differenceShare": picture_kinds.DIFFERENCE_SHARE,
        "ambientLight": AMBIENT_LIGHT,
        "towardsLight": TOWARDS_LIGHT,
    }


def _frame_details(scene: SceneFolder, frame_id: int, findings: Sequence[ExplainedFinding]) -> dict[str, Any]:
    record = scene.records[frame_id]
    measures = scene.quality.frames.get(frame_id)
    worst_finding = next((finding for finding in findings if frame_id in finding.frames), None)
    (fx, _, cx), (_, fy, cy), _ = record.matrix.tolist()
    note = scene.quality.frame_faults.get(frame_id)
    if worst_finding and not note:
        note = worst_finding.title.lower()
    return {
        "id": frame_id,
        "camera": record.camera,
        "intrinsics": {"fx": fx, "fy": fy, "cx": cx, "cy": cy},
        "pose": np.asarray(record.base_from_camera)[:3].tolist(),  # the upper three rows, in metres
        "mark": scene.curation.frames.get(frame_id),
        "isRejected": frame_id in scene.rejected_ids,
        "isStray": bool(measures and measures.is_stray),
        "level": worst_finding.level if worst_finding else None,
        "note": note,
        "figures": frame_figures(measures) if measures else [],
        "measures": measures.model_dump(include={"agreement", "inner_holes", "shift_mm"}) if measures else {},
    }


def _comparison_column(scene: SceneFolder) -> dict[str, Any]:
    """Give one column of the table that compares the results of the two presets."""
    return {
        "preset": scene.info.preset,
        "verdict": scene.verdict,
        "findings": [finding.title for finding in findings_of(scene) if finding.level != "note"],
        "figures": truth_figures(scene),
    }


def _part_details(scene: SceneFolder) -> dict[str, Any] | None:
    if not (scene.info.known_parts or scene.curation.removed_parts):
        return None
    placed = []
    for part in scene.placed_parts:
        best_frame_id = frames_facing(scene, part.centre)[0]
        placed.append(part.model_dump() | {"frame": best_frame_id})
    return {"placed": placed, "removed": [part.model_dump() for part in scene.curation.removed_parts]}
