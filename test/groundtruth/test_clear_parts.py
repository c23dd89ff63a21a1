"""Clear parts, from their detection to the finished scene. The scenes are simulated."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from known_scene import orbit, write_folder

from bidcd.geometry.transforms import rigid, transform_points
from bidcd.groundtruth.clear import parts
from bidcd.groundtruth.clear.detection import find_suspect_regions
from bidcd.groundtruth.clear.visual_hull import VoxelSolid
from bidcd.groundtruth.clear.voxel_grid import VoxelGrid
from bidcd.groundtruth.reconstruction import reconstruct
from bidcd.learning.pretrained import FOLDER_VARIABLE, WeightsUnavailableError
from bidcd.learning.segment_anything import SAM_WEIGHTS
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.workflows.groundtruth import make_ground_truth


class Recorded:
    def __init__(self, seed, **options):
        simulation = Simulation(seed, SimOptions(views=7, width=480, depth_error=0, **options))
        self.simulated = [frame for view in simulation for frame in view.frames]
        self.frames = [simulated.frame for simulated in self.simulated]
        self.workspace = simulation.cell.workspace
        self.base_from_support = rigid(translation=simulation.scene.focus)
        self.jars = {index: body for index, body in enumerate(simulation.scene.bodies) if body.material.kind == "clear"}

    def suspect_regions(self, count=None):
        return find_suspect_regions(self.frames[:count], self.base_from_support, self.workspace)


@pytest.fixture(scope="module")
def with_jar():
    return Recorded(3, clear_share=0.05)


@pytest.fixture(scope="module")
def folder(with_jar, tmp_path_factory):
    return write_folder(with_jar.frames, tmp_path_factory.mktemp("clear") / "scene")


@pytest.fixture
def weights():
    try:
        SAM_WEIGHTS.read()
    except WeightsUnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture
def no_close_ups(monkeypatch):
    monkeypatch.setattr(parts, "SegmentAnything", lambda: None)
    monkeypatch.setattr(parts.CloseUpSource, "around", lambda *_: [])


def test_the_detector_finds_a_jar(with_jar):
    (jar,), (region,) = with_jar.jars.values(), with_jar.suspect_regions()
    assert region.bounds.contains(jar.mesh.vertices).all()
    np.testing.assert_allclose(region.core.mean(axis=0)[:2], jar.mesh.vertices.mean(axis=0)[:2], atol=0.01)


def test_a_black_part_that_gives_no_depth_is_not_taken_for_a_clear_one(with_jar):
    (index,) = with_jar.jars
    is_jar = [simulated.shot.body[..., None] == index for simulated in with_jar.simulated]
    black = [replace(frame, rgb=frame.rgb * ~mask) for frame, mask in zip(with_jar.frames, is_jar, strict=True)]
    assert not find_suspect_regions(black, with_jar.base_from_support, with_jar.workspace)


def test_the_detector_needs_enough_views(with_jar):
    assert not with_jar.suspect_regions(count=6)


@pytest.mark.parametrize(("seed", "options"), [(12, {"glossy": True}), (13, {"layout": "bin"})])
def test_the_detector_is_silent_on_metal_parts(seed, options):
    recorded = Recorded(seed, **options)
    assert not recorded.jars
    assert not recorded.suspect_regions()


def test_without_weights_only_a_scene_with_clear_parts_fails(with_jar, folder, tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "empty"))
    quality = make_ground_truth(folder, tmp_path / "dataset", workspace=with_jar.workspace).quality
    assert quality.verdict == "failed"
    assert "clear parts" in quality.findings["segmenter"]
    assert FOLDER_VARIABLE in quality.findings["segmenter"]
    assert make_ground_truth(write_folder(orbit(), tmp_path / "opaque"), tmp_path / "dataset").verdict == "passed"

    # The failure is not kept: the same request is tried again, in case the weights have come.
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "another"))
    again = make_ground_truth(folder, tmp_path / "dataset", workspace=with_jar.workspace)
    assert "another" in again.quality.findings["segmenter"]


@pytest.mark.usefixtures("no_close_ups")
def test_a_region_that_gets_no_shape_is_reported(with_jar, folder, tmp_path):
    quality = make_ground_truth(folder, tmp_path, workspace=with_jar.workspace).quality
    assert quality.verdict != "passed"
    assert "unshaped" in quality.findings


@pytest.mark.usefixtures("no_close_ups")
def test_a_hull_of_a_container_is_dropped_without_a_finding(with_jar, monkeypatch):
    (region,) = with_jar.suspect_regions()
    grid = VoxelGrid.around(region.extent, with_jar.base_from_support, margin=0, voxel=0.005, max_voxels=10**6)
    wall = VoxelSolid(grid, np.full(grid.shape, grid.voxel, np.float32))
    monkeypatch.setattr(parts, "_rough_hulls", lambda *_: [wall])
    support, raised = with_jar.base_from_support, wall.points
    found = parts.find_clear_parts([region], with_jar.frames, None, support, raised, lambda _: True)
    assert (found.solids, found.unresolved) == ([], [])


@pytest.mark.usefixtures("no_close_ups")
def test_a_jar_mostly_in_the_margin_is_not_taken_for_a_container(with_jar, monkeypatch):
    (jar,) = with_jar.jars.values()
    corners = jar.mesh.vertices
    grid = VoxelGrid.around(corners, with_jar.base_from_support, margin=0, voxel=0.005, max_voxels=10**6)
    hull = VoxelSolid(grid, np.full(grid.shape, grid.voxel, np.float32))
    monkeypatch.setattr(parts, "_rough_hulls", lambda *_: [hull])
    monkeypatch.setattr(parts, "_final_hull", lambda *_: SimpleNamespace(solid=hull, iou=1))
    monkeypatch.setattr(parts, "has_lid", lambda *_: True)
    workspace = replace(with_jar.workspace, y=(corners[:, 1].max() - 0.005, with_jar.workspace.y[1]))
    model = reconstruct(with_jar.frames, workspace=workspace).model
    assert model.is_clear.any()
    assert workspace.contains(model.mesh.vertices[model.is_part & ~model.is_clear]).all()


@pytest.mark.usefixtures("weights")
def test_a_jar_gets_its_outer_wall_as_ground_truth(bidcd, with_jar, folder, tmp_path):
    bidcd("gt", folder, "-o", tmp_path)
    scene = SceneFolder(tmp_path / folder.name)
    assert not {"segmenter", "unshaped"} & set(scene.quality.findings)
    assert "mouth" in scene.quality.findings
    ((index, jar),) = with_jar.jars.items()
    axis = jar.mesh.vertices.mean(axis=0)[:2]
    radius = np.ptp(jar.mesh.vertices[:, 0]) / 2

    errors, is_part, elsewhere = [], [], []
    for simulated in with_jar.simulated:
        frame, truth = simulated.frame, simulated.shot.true_depth
        points = transform_points(simulated.true_base_from_camera, frame.intrinsics.unproject(truth))
        # A hull closes the jar's mouth, so its inside is left out.
        outward = points[..., :2] - axis
        faces_camera = np.sum(outward * (frame.pose[:2, 3] - points[..., :2]), axis=-1) > 0
        on_wall = (simulated.shot.body == index) & faces_camera & (np.linalg.norm(outward, axis=-1) > radius - 0.001)
        error = np.abs(scene.read(Layer.DEPTH_GT, frame.id) - truth)
        errors.append(error[on_wall])
        is_part.append(scene.read(Layer.MASK_PARTS, frame.id)[on_wall])
        elsewhere.append(error[with_jar.workspace.contains(points) & ~simulated.shot.is_part])
    assert np.median(np.concatenate(errors)) < 0.005  # in images this small, a pixel is nearly a millimetre
    assert np.concatenate(is_part).mean() > 0.95
    assert np.mean(np.concatenate(elsewhere) < 0.005) > 0.95
