"""Ground truth with CAD models on real recordings, and how far their reference poses can be trusted.

    python bench/known_parts_real.py SCENE ...

Each SCENE is a scene folder with depth_true, mask_objects, parts/ and placements.json, such as a TraceBot recording.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from clear_parts import figures
from known_parts import observations, posed_models
from pose_scores import PosedModel, score_placements

from bidcd.geometry.transforms import rigid
from bidcd.groundtruth.cad.contours import Contours
from bidcd.groundtruth.cad.depth_samples import DepthSamples
from bidcd.groundtruth.cad.fused_scene import FusedScene
from bidcd.groundtruth.cad.library import read_model
from bidcd.groundtruth.cad.placement import Placement
from bidcd.groundtruth.cad.refinement import Refined
from bidcd.groundtruth.cad.search import ICP_LEVELS
from bidcd.groundtruth.cad.shape import Shape
from bidcd.groundtruth.cad.surface_fit import UnexplainedSurface
from bidcd.groundtruth.cad.verification import Evidence
from bidcd.groundtruth.cad.visibility import PlacementViews
from bidcd.groundtruth.reconstruction import reconstruct
from bidcd.parallel import no_library_threads, parallel_map
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer

MAX_DISTANCE = 0.005  # metres between a right placement's surface and the reference's, which is itself a little off
RIM_PX = 2
REFERENCE_SHIFT = 0.001  # metres, along the base frame's x axis
ICP_RUNS = 4


def read_reference(path, models):
    by_stem = {Path(model.name).stem: model for model in models}
    entries = json.loads((path / "placements.json").read_text())
    return [PosedModel(by_stem[entry["part"]], np.array(entry["base_from_part_in_metres"])) for entry in entries]


def print_depth_errors(title, source, depths):
    """Print the errors of depth images, given by frame id: on all of the parts, and without their outermost pixels."""
    errors, inner_errors = [], []
    for frame_id, depth in depths.items():
        is_part = source.read(Layer.MASK_OBJECTS, frame_id)
        is_inner = cv2.distanceTransform(is_part.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5) > RIM_PX
        error_mm = 1000 * np.abs(depth - source.read(Layer.DEPTH_TRUE, frame_id))
        errors.append(error_mm[is_part & (depth > 0)])
        inner_errors.append(error_mm[is_inner & (depth > 0)])
    errors = np.concatenate(errors)
    inner_errors = np.concatenate(inner_errors)
    print(f"  {title}: {figures(source, depths.get)}")
    print(
        f"    median {np.median(errors):.1f} mm; without a rim of {RIM_PX} px, {inner_errors.mean():.1f} mm "
        f"on {len(inner_errors) / len(errors):.1%} of the pixels",
        flush=True,
    )


def print_coverage(source, labels):
    masks = [(source.read(Layer.MASK_OBJECTS, frame.id), frame.is_cad) for frame in labels]
    part_pixels = sum(is_part.sum() for is_part, _ in masks)
    covered = sum(np.sum(is_part & is_cad) for is_part, is_cad in masks)
    beyond = sum(np.sum(~is_part & is_cad) for is_part, is_cad in masks)
    print(f"    the models cover {covered / part_pixels:.1%} of the parts, and {beyond / part_pixels:.1%} beyond them")


def print_agreement(title, placement, scene):
    """Print how well a pose agrees with the colour edges, and with the fused surface, for which it uses no edges."""
    whole = UnexplainedSurface(scene, np.ones(len(scene.surface), bool), free_space_cost=0.0)
    seen = PlacementViews(placement, scene)
    evidence = Evidence.of(Refined(placement, Contours.of(seen), DepthSamples.of(seen)), whole, len(scene.views))
    poses = placement.base_from_shape[None]
    for _ in range(ICP_RUNS):
        poses = ICP_LEVELS[-1].fit(placement.shape, poses, whole)
    sideways_mm = 1000 * np.linalg.norm(poses[0, :2, 3] - placement.centre[:2])
    print(
        f"    {title}: colour edges on {evidence.confirmed:.0%} of the outline, "
        f"{sideways_mm:.1f} mm sideways from the fused surface"
    )


def print_scene(source, frames, result, reference):
    counts, errors = score_placements(posed_models(result.placed), reference, MAX_DISTANCE)
    errors_mm = np.round(1000 * np.array(errors), 1)
    print(
        f"{source.path.name}: {counts['right']} of {len(reference)} placed, {counts['wrong']} wrong, MSSD {errors_mm}"
    )

    labels = list(parallel_map(result.label, frames))
    print_depth_errors("without models", source, {frame.id: frame.fused.depth_gt for frame in labels})
    print_depth_errors("with models", source, {frame.id: frame.depth_gt for frame in labels})
    print_coverage(source, labels)

    scene = FusedScene.of(result.model, observations(result, frames), result.setup)
    shifted = []
    for part in reference:
        true = Placement(Shape.of(part.model, scene.unit), part.base_from_part @ part.model.part_from_centred)
        ours = min(result.placed.placements, key=lambda placement: np.linalg.norm(placement.centre - true.centre))
        print(f"  {part.model.name}")
        print_agreement("ours", ours, scene)
        print_agreement("the reference", true, scene)
        shifted.append(Placement(true.shape, rigid(translation=(REFERENCE_SHIFT, 0, 0)) @ true.base_from_shape))

    # This is what exact ground truth would score against a reference that is so far off.
    shifted_result = replace(result, placed=replace(result.placed, placements=shifted))
    depths = {frame.id: frame.depth_gt for frame in parallel_map(shifted_result.label, frames)}
    print_depth_errors(f"the reference, moved by {1000 * REFERENCE_SHIFT:g} mm", source, depths)


@no_library_threads()
def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", type=Path, nargs="+", metavar="SCENE")
    for path in parser.parse_args().scenes:
        source = SceneFolder(path)
        frames = list(source)
        models = [read_model(file, "mm") for file in sorted((path / "parts").iterdir())]
        print_scene(source, frames, reconstruct(frames, models=models), read_reference(path, models))


if __name__ == "__main__":
    main()
