"""Rendering the placed models into a frame's ground truth, with a mask for each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.arrays import Depth, Mask, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.geometry.rasterising import NEAR
from bidcd.geometry.transforms import invert, transform_points
from bidcd.groundtruth.cad.placement import Placement
from bidcd.groundtruth.cad.placing import PlacedModels
from bidcd.groundtruth.filling import fill_holes
from bidcd.groundtruth.labelling import Labels, render_frame
from bidcd.groundtruth.views import View, agrees
from bidcd.scenes.bop_annotations import PartInFrame

MAX_SUNK_DEPTH = 0.5  # in `SceneSetup.unit`: a model still shows so far behind the support's noisy surface
NO_INSTANCE = -1


@dataclass(frozen=True, eq=False)
class CadLabels(Labels):
    """A frame's labels with the placed models in them."""

    is_cad: Mask  # the pixels that show a model
    sightings: list[PartInFrame]  # one for each placement
    fused: Labels  # as they would be without the models


def label_with_models(
    frame: Frame, fused: Labels, view: View, placed: PlacedModels, settings: GroundTruthSettings
) -> CadLabels:
    """Draw the models over what is left of the fused scene. Their edges are exact, so colour does not move them."""
    is_wanted = fused.in_workspace & ~view.enlarged(view.obstacles)
    remainder = placed.remainder
    seen = render_frame(frame, view, remainder, settings)
    depth = seen.depth.copy()
    instances = np.full(depth.shape, NO_INSTANCE, np.int16)

    sightings = []
    for instance, placement in enumerate(placed.placements):
        corner, model_depth = _render_alone(placement, view.intrinsics, view.pose)
        camera_from_part = invert(view.pose) @ placement.base_from_part
        sighting = PartInFrame(camera_from_part, corner, model_depth > 0, instances, instance)
        sightings.append(sighting)

        window = sighting.window
        model_depth = model_depth[sighting.within_image]
        allowance = MAX_SUNK_DEPTH * placement.shape.unit * (instances[window] == NO_INSTANCE)
        is_in_front = (depth[window] == 0) | (model_depth < depth[window] + allowance)
        is_shown = (model_depth > 0) & is_wanted[window] & is_in_front
        depth[window][is_shown] = model_depth[is_shown]
        instances[window][is_shown] = instance

    depth *= is_wanted
    is_cad = instances != NO_INSTANCE
    is_fused = (depth > 0) & ~is_cad
    views_of_models = fused.support * agrees(fused.depth_gt, depth)
    views_of_remainder = remainder.support[seen.vertex] * is_fused
    changed: dict[str, Any] = {
        "depth_gt": fill_holes(depth, frame.rgb, settings) * is_wanted,
        "support": np.where(is_cad, views_of_models, views_of_remainder),
        "is_part": is_cad | (remainder.is_part[seen.vertex] & is_fused),
    }
    return CadLabels(**(vars(fused) | changed), is_cad=is_cad, sightings=sightings, fused=fused)


def _render_alone(
    placement: Placement, camera: Intrinsics, base_from_camera: Transform
) -> tuple[tuple[int, int], Depth]:
    """Render one model in a window around it. Returns the window's first row and column, and its depth.

    As in BOP, the window may reach beyond the image by the image's own size.
    """
    shape_from_camera = invert(placement.base_from_shape) @ base_from_camera
    box_corners = transform_points(invert(shape_from_camera), placement.shape.box.corners)
    box_corners[:, 2] = np.maximum(box_corners[:, 2], NEAR)
    size = np.array([camera.width, camera.height])
    pixels = np.clip(camera.project(box_corners), -size, 2 * size - 1)
    left, top = np.floor(pixels.min(axis=0)).astype(int)
    right, bottom = np.ceil(pixels.max(axis=0)).astype(int)

    columns, rows = np.meshgrid(np.arange(left, right + 1), np.arange(top, bottom + 1))
    rays = np.dstack([(columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy, np.ones(rows.shape)])
    hits = placement.shape.caster.cast_from(shape_from_camera[:3, 3], rays @ shape_from_camera[:3, :3].T)
    return (int(top), int(left)), hits.distance
