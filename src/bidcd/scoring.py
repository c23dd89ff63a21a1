"""Scoring depth against the truth."""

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
from bidcd.scenes.placed_parts import PartResidual

CLOSE_TOLERANCE = 0.002  # metres
# Stored depth comes in steps of 0.1 mm, and float32 must not decide on which side of a tolerance one falls.
ROUNDING_MARGIN = 1e-6
SUMMARY_FRAMES = 8
RESIDUAL_FRAMES = 32


@dataclass(frozen=True)
class Sums:
    """A base for dataclasses whose fields are all sums or counts, so that frames add up with `+`."""

    def __add__(self, other: Self) -> Self:
        return type(self)(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Score(Sums):
    """The errors of depth, as sums over pixels. A hole is not within tolerance, and has no error."""

    pixels: int = 0  # that have truth
    valid: int = 0  # those of them that have depth
    close: int = 0  # those of them within 2 mm
    absolute_error: float = 0.0  # metres
    squared_error: float = 0.0  # square metres

    @classmethod
    def of(cls, depth: Depth, truth: Depth, region: Mask) -> Self:
        """Score the pixels of a region that have truth. Both images are in metres, with 0 for none."""
        scored = region & (truth > 0)
        valid = scored & (depth > 0)
        error = np.abs(depth[valid] - truth[valid]).astype(float)
        return cls(
            pixels=int(scored.sum()),
            valid=error.size,
            close=int(np.count_nonzero(is_close(error))),
            absolute_error=float(error.sum()),
            squared_error=float(np.square(error).sum()),
        )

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


def is_close(error: Depth, tolerance: float = CLOSE_TOLERANCE) -> Mask:
    """Say which absolute errors are within the tolerance. Both are in metres."""
    return np.asarray(error <= tolerance + ROUNDING_MARGIN)


def _ratio(part: float, whole: int) -> float:
    return part / whole if whole else float("nan")


def true_regions(truth: SceneFolder, frame: Frame, workspace: Workspace) -> tuple[Depth, dict[str, Mask]]:
    """Read a frame's true depth in metres, and the regions that are scored.

    "all" has the pixels whose true surface is in the workspace, and "parts" those of them that are on parts.
    """
    depth = truth.read(Layer.DEPTH_TRUE, frame.id)
    true_pose = truth.true_poses.get(frame.id)
    base_from_camera = frame.pose if true_pose is None else true_pose
    points = transform_points(base_from_camera, frame.intrinsics.unproject(depth))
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
    """Make the "accuracy" entry of scene.json, from a few frames spread over a scene that holds its truth."""
    layers = [layer for layer in (Layer.DEPTH, Layer.DEPTH_GT, Layer.DEPTH_COMPLETED) if scene.has(layer)]
    ids = [frame_id for frame_id in scene.spread_ids(SUMMARY_FRAMES) if scene.has(Layer.DEPTH_TRUE, frame_id)]
    scores = score_layers(scene, layers, scene.workspace, ids) if scene.workspace else {}
    return {
        layer: {region: _rounded_figures(score) for region, score in by_region.items() if score.valid}
        for layer, by_region in scores.items()
    }


def residual_of(score: Score) -> PartResidual:
    return PartResidual(**_rounded_figures(score))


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


def _rounded_figures(score: Score) -> dict[str, float]:
    return {"holes": round(score.holes, 4), "within_2mm": round(score.within_2mm, 4), "mae_mm": round(score.mae_mm, 4)}
