"""Depth against the truth."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Depth, Mask
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import transform_points
from bidcd.geometry.workspace import Workspace
from bidcd.parallel import parallel_map
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.info import Accuracy
from bidcd.scenes.layout import Layer
from bidcd.scenes.placed_parts import Residual

TOLERANCE = 0.002
SUMMARY_FRAMES = 8
RESIDUAL_FRAMES = 32


@dataclass(frozen=True)
class Sums:
    """Fields that are sums or counts, so that frames add up with `+`."""

    def __add__(self, other: Self) -> Self:
        return type(self)(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Score(Sums):
    """Sums over pixels. A hole is not within tolerance, and has no error."""

    pixels: int = 0
    valid: int = 0
    close: int = 0
    absolute_error: float = 0.0
    squared_error: float = 0.0

    @classmethod
    def of(cls, depth: Depth, truth: Depth, region: Mask) -> Self:
        scored = region & (truth > 0)
        valid = scored & (depth > 0)
        error = np.abs(depth[valid] - truth[valid]).astype(float)
        close = np.count_nonzero(is_close(error))
        return cls(int(scored.sum()), error.size, int(close), float(error.sum()), float(np.square(error).sum()))

    @property
    def holes(self) -> float:
        return 1 - _ratio(self.valid, self.pixels)

    @property
    def within_2mm(self) -> float:
        return _ratio(self.close, self.pixels)

    @property
    def mae_mm(self) -> float:
        return 1000 * _ratio(self.absolute_error, self.valid)

    @property
    def rmse_mm(self) -> float:
        return 1000 * float(np.sqrt(_ratio(self.squared_error, self.valid)))


def is_close(error: Depth, tolerance: float = TOLERANCE) -> Mask:
    # Stored depth comes in steps of 0.1 mm, and float32 must not decide on which side of the tolerance one falls.
    return np.asarray(error <= tolerance + 1e-6)


def _ratio(part: float, whole: int) -> float:
    return part / whole if whole else float("nan")


def true_regions(truth: SceneFolder, frame: Frame, workspace: Workspace) -> tuple[Depth, dict[str, Mask]]:
    """True depth, the pixels whose true surface is in the workspace ("all"), and those of them on "parts"."""
    depth, pose = truth.read(Layer.DEPTH_TRUE, frame.id), truth.true_poses.get(frame.id)
    points = transform_points(frame.pose if pose is None else pose, frame.intrinsics.unproject(depth))
    regions = {"all": workspace.contains(points)}
    if truth.has(Layer.MASK_OBJECTS, frame.id):
        regions["parts"] = regions["all"] & truth.read(Layer.MASK_OBJECTS, frame.id)
    return depth, regions


def score_layers(
    scene: SceneFolder, layers: list[Layer], workspace: Workspace, ids: list[int]
) -> dict[Layer, dict[str, Score]]:
    """Score a scene that holds its truth, by layer and region. The camera's depth is scored as corrected."""

    def score_frame(frame_id: int) -> dict[tuple[Layer, str], Score]:
        frame = scene.frame(frame_id)
        truth, regions = true_regions(scene, frame, workspace)
        depths = {layer: frame.depth if layer is Layer.DEPTH else scene.read(layer, frame_id) for layer in layers}
        return {(layer, name): Score.of(depths[layer], truth, regions[name]) for layer in layers for name in regions}

    totals: dict[Layer, dict[str, Score]] = {layer: {} for layer in layers}
    for scores in parallel_map(score_frame, ids):
        for (layer, name), score in scores.items():
            totals[layer][name] = totals[layer].get(name, Score()) + score
    return totals


def accuracy_summary(scene: SceneFolder) -> Accuracy:
    """The "accuracy" entry of scene.json, from a few frames spread over a scene that holds its truth."""
    layers = [layer for layer in (Layer.DEPTH, Layer.DEPTH_GT, Layer.DEPTH_COMPLETED) if scene.has(layer)]
    ids = [frame_id for frame_id in scene.spread_ids(SUMMARY_FRAMES) if scene.has(Layer.DEPTH_TRUE, frame_id)]
    scores = score_layers(scene, layers, scene.workspace, ids) if scene.workspace else {}
    return {
        layer: {
            region: {name: round(getattr(score, name), 4) for name in ("holes", "within_2mm", "mae_mm")}
            for region, score in by_region.items()
            if score.valid
        }
        for layer, by_region in scores.items()
    }


def residual_of(score: Score) -> Residual:
    return Residual(holes=round(score.holes, 4), within_2mm=round(score.within_2mm, 4), mae_mm=round(score.mae_mm, 3))


def record_completed_residuals(scene: SceneFolder) -> None:
    """Save how far a scene's completed depth is from each of its placed CAD models, if it has both."""
    known = scene.info.known_parts
    if known is None or not (known.placed and scene.has(Layer.DEPTH_COMPLETED)):
        return

    def score_frame(frame_id: int) -> list[Score]:
        completed, truth = scene.read(Layer.DEPTH_COMPLETED, frame_id), scene.read(Layer.DEPTH_GT, frame_id)
        masks = (scene.visible_mask(frame_id, instance) for instance in range(len(scene.placed_parts)))
        return [Score.of(completed, truth, mask) for mask in masks]

    placed = []
    by_instance = zip(*parallel_map(score_frame, scene.spread_ids(RESIDUAL_FRAMES)), strict=True)
    for part, scores in zip(known.placed, by_instance, strict=True):
        total = sum(scores, Score())
        completed = {"completed": residual_of(total)} if total.valid else {}
        placed.append(part.model_copy(update={"residuals": part.residuals | completed}))
    scene.update_info(known_parts=known.model_copy(update={"placed": tuple(placed)}))
