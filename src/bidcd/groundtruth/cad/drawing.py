"""A frame's ground truth with the placed models in it, and each model's masks and residuals."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.arrays import Depth, Mask, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.geometry.rasterising import NEAR
from bidcd.geometry.transforms import invert, transform_points
from bidcd.groundtruth.cad.placing import PlacedModels
from bidcd.groundtruth.cad.shape import Placement
from bidcd.groundtruth.filling import fill_holes
from bidcd.groundtruth.labelling import Labels, seen_in
from bidcd.groundtruth.views import View, agrees
from bidcd.scenes.bop_annotations import Sighting

SUNK = 0.5  # in `Site.unit`: so far behind the support's noisy surface, a model still shows


@dataclass(frozen=True, eq=False)
class CadLabels(Labels):
    is_cad: Mask
    sightings: list[Sighting]  # of each placement
    fused: Labels  # as they would be without the models


@dataclass(frozen=True, eq=False)
class _Drawing:
    """One model alone, in a window that may reach beyond the image by the image's own size, as BOP's does."""

    corner: tuple[int, int]  # the window's first row and column
    depth: Depth

    @classmethod
    def of(cls, placement: Placement, camera: Intrinsics, base_from_camera: Transform) -> Self:
        shape_from_camera = invert(placement.base_from_shape) @ base_from_camera
        corners = transform_points(invert(shape_from_camera), placement.shape.box.corners)
        corners[:, 2] = np.maximum(corners[:, 2], NEAR)
        size = np.array([camera.width, camera.height])
        pixels = np.clip(camera.project(corners), -size, 2 * size - 1)
        (left, top), (right, bottom) = np.floor(pixels.min(axis=0)).astype(int), np.ceil(pixels.max(axis=0)).astype(int)
        columns, rows = np.meshgrid(np.arange(left, right + 1), np.arange(top, bottom + 1))
        rays = np.dstack([(columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy, np.ones(rows.shape)])
        hits = placement.shape.caster.cast_from(shape_from_camera[:3, 3], rays @ shape_from_camera[:3, :3].T)
        return cls((int(top), int(left)), hits.distance)


def label_with_models(
    frame: Frame, fused: Labels, view: View, placed: PlacedModels, settings: GroundTruthSettings
) -> CadLabels:
    """Draw the models over what is left of the fused scene. Their edges are exact, and are not moved to colour's."""
    wanted = fused.in_workspace & ~view.enlarged(view.obstacles)
    remainder = placed.remainder
    seen = seen_in(frame, view, remainder, settings)
    depth, instances = seen.depth.copy(), np.full(seen.depth.shape, -1, np.int16)

    sightings = []
    for instance, placement in enumerate(placed.placements):
        drawing = _Drawing.of(placement, view.intrinsics, view.pose)
        camera_from_part = invert(view.pose) @ placement.base_from_part
        sighting = Sighting(camera_from_part, drawing.corner, drawing.depth > 0, instances, instance)
        window, own = sighting.window, drawing.depth[sighting.within_image]
        allowance = SUNK * placement.shape.unit * (instances[window] < 0)
        is_nearest = (own > 0) & wanted[window] & ((depth[window] == 0) | (own < depth[window] + allowance))
        depth[window][is_nearest], instances[window][is_nearest] = own[is_nearest], instance
        sightings.append(sighting)

    depth *= wanted
    is_cad = instances >= 0
    is_fused = (depth > 0) & ~is_cad
    support = np.where(is_cad, fused.support * agrees(fused.depth_gt, depth), remainder.support[seen.vertex] * is_fused)
    changed: dict[str, Any] = {
        "depth_gt": fill_holes(depth, frame.rgb, settings) * wanted,
        "support": support,
        "is_part": is_cad | (remainder.is_part[seen.vertex] & is_fused),
    }
    return CadLabels(**vars(fused) | changed, is_cad=is_cad, sightings=sightings, fused=fused)
