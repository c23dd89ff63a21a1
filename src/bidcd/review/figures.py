"""A scene's measures as labelled text, for the page and the report."""

from dataclasses import dataclass

from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scenes.quality import AccuracyEstimate, FrameMeasures

DEPTH_TITLES = {
    Layer.DEPTH: "Raw",
    Layer.DEPTH_CLEAN: "Cleaned",
    Layer.DEPTH_GT: "Ground truth",
    Layer.DEPTH_COMPLETED: "Completed",
}
REGION_TITLES = {"all": "workspace", "parts": "parts"}


@dataclass(frozen=True)
class Figure:
    """One measured value, as text."""

    label: str
    value: str
    term: str  # the entry of the glossary that explains it


def scene_figures(scene: SceneFolder) -> dict[str, list[Figure]]:
    """List a scene's figures under their headings."""
    groups = {"Ground truth": truth_figures(scene), "Against the known truth": _accuracy_figures(scene)}
    for camera in scene.quality.hand_eye:
        groups[f"Camera “{camera}”"] = _camera_figures(scene, camera)
    groups["Fusion"] = _fusion_figures(scene)
    return {heading: figures for heading, figures in groups.items() if figures}


def truth_figures(scene: SceneFolder) -> list[Figure]:
    """List the figures that tell how good a scene's ground truth is."""
    quality = scene.quality
    estimate = quality.estimate
    return _labelled(
        {
            "Parts within 2 mm": _estimated(estimate),
            "Depth confirmed": f"{quality.agreement:.1%}",
            "Inner holes": f"{quality.inner_holes:.1%}",
            "Readings mended": f"{estimate.mended:.1%}" if estimate else None,
            "Readings spoiled": f"{estimate.spoiled:.1%}" if estimate else None,
        }
    )


def frame_figures(frame: FrameMeasures) -> list[Figure]:
    return _labelled(
        {
            "Pose error": f"{frame.shift_mm:.1f} mm, {frame.turn_deg:.2f}°",
            "Depth confirmed": f"{frame.agreement:.1%}",
            "Raw holes": f"{frame.raw_holes:.1%}",
            "Inner holes": f"{frame.inner_holes:.1%}",
            "Parts within 2 mm": _estimated(frame.estimate),
        }
    )


def training_use(scene: SceneFolder) -> str:
    """Say in a sentence which of the scene's frames training uses."""
    usable_count = len(scene.usable_ids)
    if usable_count == 0:
        awaits_decision = scene.verdict == "failed" and not scene.curation.decision
        if awaits_decision:
            return "Training leaves this scene out, unless you accept it."
        return "Training leaves this scene out."
    if usable_count == len(scene):
        return f"Training uses all {len(scene)} frames."
    return f"Training uses {usable_count} of the {len(scene)} frames."


def _camera_figures(scene: SceneFolder, camera: str) -> list[Figure]:
    mount_error = scene.quality.hand_eye[camera]
    depth_error = scene.quality.depth_errors.get(camera)
    return _labelled(
        {
            "Mount error": f"{mount_error.shift_mm:.1f} mm, {mount_error.turn_deg:.2f}°",
            "Depth error": str(depth_error) if depth_error else None,
        }
    )


def _fusion_figures(scene: SceneFolder) -> list[Figure]:
    info = scene.info
    workspace = None
    if info.workspace:
        x0, x1, y0, y1, z0, z1 = info.workspace
        workspace = f"{x0:.2f} to {x1:.2f}, {y0:.2f} to {y1:.2f}, {z0:.2f} to {z1:.2f} m"
        if info.workspace_inferred:
            workspace += " (inferred)"
    return _labelled(
        {
            "Preset": info.preset,
            "Method": info.method,
            "Voxel": f"{1000 * info.voxel:g} mm" if info.voxel else None,
            "Pairs registered": f"{scene.quality.edges} of {scene.quality.pairs}",
            "Workspace": workspace,
        }
    )


def _accuracy_figures(scene: SceneFolder) -> list[Figure]:
    figures = []
    for layer, title in DEPTH_TITLES.items():
        for region, score in scene.info.accuracy.get(layer, {}).items():
            label = f"{title}, {REGION_TITLES.get(region, region)}"
            value = (
                f"{score['within_2mm']:.1%} within 2 mm, mean error {score['mae_mm']:.2f} mm, "
                f"{score['holes']:.1%} holes"
            )
            figures.append(Figure(label, value, term="Known truth"))
    return figures


def _estimated(estimate: AccuracyEstimate | None) -> str | None:
    if estimate is None or estimate.parts_within_2mm is None:
        return None
    return f"about {estimate.parts_within_2mm:.0%}"


def _labelled(values: dict[str, str | None]) -> list[Figure]:
    """Make figures of those entries that have a value. Each label is a term of the glossary."""
    return [Figure(label, value, term=label) for label, value in values.items() if value]
