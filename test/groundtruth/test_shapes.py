"""Silhouettes, their visual hull and the shape network, against known geometry."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from known_scene import BALLS, CAMERA, WORKSPACE, orbit, render
from truth_scores import share, tally

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.blocks import SIDE, Blocks
from bidcd.geometry.transforms import transform_points
from bidcd.groundtruth.hull.height_map import height_map
from bidcd.groundtruth.hull.orthophoto import Orthophoto
from bidcd.groundtruth.hull.raster import Raster
from bidcd.groundtruth.hull.silhouettes import SceneSilhouette
from bidcd.groundtruth.lattice import Lattice
from bidcd.groundtruth.masks import dilated, eroded
from bidcd.groundtruth.reconstruction import reconstruct
from bidcd.groundtruth.shaping import channels
from bidcd.groundtruth.shaping.layout import OFFSETS, in_block_order, to_blocks, to_cells
from bidcd.groundtruth.shaping.network_input import SURE_HEIGHTS, network_input
from bidcd.groundtruth.shaping.tiles import tiles
from bidcd.groundtruth.views import Observation
from bidcd.scenes.layout import Layer
from bidcd.sim.output import write_simulation
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.workflows.groundtruth import make_ground_truth

VOXEL = 0.003
TABLE = np.eye(4)
FLANK = 0.4  # radii above its centre, up to which a ball mirrors the table
ABOVE_UNDERSIDES = 0.04


def on_balls(frame):
    return render(frame.pose)[1] < render(frame.pose, balls=())[1]


def mirroring(frame):
    """The camera reads the table through the balls' flanks, which only their colour gives away."""
    points = transform_points(frame.pose, CAMERA.unproject(frame.depth))
    on_flanks = [
        (np.linalg.norm(points - centre, axis=-1) < radius + VOXEL) & (points[..., 2] < centre[2] + FLANK * radius)
        for centre, radius in BALLS
    ]
    depth = np.where(np.any(on_flanks, axis=0), render(frame.pose, balls=())[1].round(3), frame.depth)
    return replace(frame, depth=depth, rgb=np.where(on_balls(frame)[..., None], frame.rgb // 3, frame.rgb))


FRAMES = [mirroring(frame) for frame in orbit(24)]
VIEWS = [Observation(CAMERA, frame.pose, frame.rgb, frame.depth, np.zeros(CAMERA.shape, bool)) for frame in FRAMES]


def distance_to_balls(points):
    return np.min([np.linalg.norm(points - centre, axis=-1) - radius for centre, radius in BALLS], axis=0)


def test_a_silhouette_is_the_outline_of_the_balls_even_where_depth_reads_the_table():
    raster = Raster.under(WORKSPACE, TABLE, VOXEL)
    photo = Orthophoto.of(VIEWS, raster, height_map(VIEWS, raster, **SURE_HEIGHTS))
    for frame, view in zip(FRAMES[:6], VIEWS, strict=False):
        silhouette, truth = SceneSilhouette.of(view, photo, raster.heights(view, view.depth)), on_balls(frame)
        assert silhouette.background[eroded(truth, 1)].mean() < 0.01
        assert silhouette.foreground[~dilated(truth, 3)].mean() < 0.02
        assert silhouette.background[dilated(truth, 12) & ~dilated(truth, 3)].mean() > 0.7


def test_the_visual_hull_holds_the_balls_and_little_else():
    lattice = Lattice.on(TABLE, VOXEL)
    blocks, evidence = network_input(VIEWS, WORKSPACE, TABLE, lattice, VOXEL)
    points = transform_points(lattice.base_from_voxel, SIDE * blocks.coordinates[:, None] + OFFSETS.T)
    distances, is_in_hull = distance_to_balls(points), evidence[:, channels.ROBUST_HULL] < 0
    assert is_in_hull[(distances < -VOXEL) & (points[..., 2] > 0)].mean() > 0.99
    # Under a ball no view sees the table, so no silhouette can carve there.
    assert is_in_hull[(distances > 3 * VOXEL) & (points[..., 2] > ABOVE_UNDERSIDES)].mean() < 0.01


def test_the_network_gains_on_mirroring_flanks_and_the_table_beside_them_stays():
    misses, too_near = Counter(), Counter()
    for method in ("outlines", "paper"):
        reconstruction = reconstruct(FRAMES, GroundTruthSettings(method=method), WORKSPACE)
        for frame in FRAMES[:4]:
            error, truth = reconstruction.label(frame).depth_gt - render(frame.pose)[1], on_balls(frame)
            misses[method] += np.mean(np.abs(error[truth]) > 2 * VOXEL) / 4
            too_near[method] += np.mean(error[dilated(truth, 20) & ~dilated(truth, 3)] < -2 * VOXEL) / 4
    assert misses["outlines"] < 0.9 * misses["paper"]
    assert too_near["outlines"] < 0.015


def test_blocks_survive_the_way_through_dense_tiles():
    rng = np.random.default_rng(0)
    blocks = Blocks.at(rng.integers((-20, -20, 0), (20, 20, 3), (300, 3)))
    values = rng.integers(-127, 128, (len(blocks), 2, SIDE**3), np.int8)
    found = np.zeros((len(blocks), 2, SIDE, SIDE, SIDE))
    for own, first, size in tiles(blocks):
        found[own] = to_blocks(to_cells(values, blocks, first, size, 1), blocks.coordinates[own] - first)
    np.testing.assert_array_equal(found[:, 1], in_block_order(values[:, 1]))


@pytest.fixture(scope="module")
def glossy_fixture(tmp_path_factory):
    """A glossy table with a pocket, under a lamp and a shadow that move with the arm."""
    folder = tmp_path_factory.mktemp("fixture")
    options = SimOptions(views=10, layout="fixture", glossy=True, moving_light=True, depth_error=0, width=640)
    write_simulation(simulation := Simulation(41, options), folder / "scene", "folder")
    scene = make_ground_truth(folder / "scene", folder / "dataset")
    return scene, tally(scene, Layer.DEPTH_GT, simulation.cell.workspace, simulation.scene.fixture)


def test_the_floor_of_a_pocket_is_not_covered_by_the_table(glossy_fixture):
    scene, counts = glossy_fixture
    assert scene.info.method == "outlines"
    assert share(counts, "pocket") > 0.9


def test_moving_glare_and_shadows_make_no_phantom_parts_and_no_finding(glossy_fixture):
    scene, counts = glossy_fixture
    assert (scene.verdict, scene.rejected_ids) == ("passed", set())
    assert share(counts, "halo", "too near") < 0.015
    layers = Layer.MASK_PARTS, Layer.MASK_OBJECTS
    found, true = (np.array([scene.read(layer, frame_id) for frame_id in scene.ids]) for layer in layers)
    near_true = np.array([dilated(mask, 3) for mask in true])
    assert np.mean(near_true[found]) > 0.97
    assert np.mean(found[true]) > 0.85
