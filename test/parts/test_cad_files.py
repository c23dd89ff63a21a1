import json

import numpy as np
import pytest
from part_scene import ABSENT, BUSH, FILE_FROM_MESH, STEP, write_cad

from bidcd.config.cell import Cell
from bidcd.config.parts import PartsFolder
from bidcd.errors import BidcdError
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.raycasting import Raycaster
from bidcd.geometry.transforms import transform_points
from bidcd.groundtruth.cad.library import read_model, read_models
from bidcd.groundtruth.cad.model import CadModel
from bidcd.groundtruth.cad.symmetry import find_symmetries, have_one_shape
from bidcd.scenes.bop_models import read_entries
from bidcd.sim.cad_files import cad_parts, write_cad_files
from bidcd.sim.parts import HEXAGON
from bidcd.sim.shapes import box, tube
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.workflows.known_parts import Catalogue


def turned(mesh):
    return CadModel("part", mesh.moved(FILE_FROM_MESH))


def ids_of(folder, dataset):
    catalogue = Catalogue.of(PartsFolder(folder=str(folder)), dataset / "scene", ())
    return {model.name: object_id for model, object_id in catalogue.object_ids.items()}


@pytest.mark.parametrize(
    ("name", "options"), [("a.stl", {}), ("a.obj", {}), ("a.ply", {}), ("a.ply", {"write_ascii": True})]
)
def test_a_file_that_was_cut_short_is_refused_by_name(tmp_path, name, options):
    path = write_cad(tmp_path / name, BUSH, **options)
    assert read_model(path, "mm").diameter == pytest.approx(np.hypot(0.06, 0.035), rel=1e-4)
    content = path.read_bytes()
    for kept in (0, 0.3, 0.9):
        path.write_bytes(content[: int(kept * len(content))])
        with pytest.raises(BidcdError, match=name):
            read_model(path, "mm")


def test_an_obj_file_may_have_quads_several_objects_and_no_materials(tmp_path):
    corners = "".join(f"v {x} {y} {z}\r\n" for x in (0, 40) for y in (0, 30) for z in (0, 20))
    faces = "o ends\r\nf 1 2 4 3\r\nf 5 7 8 6\r\no sides\r\nf 1 5 6 2\r\nf 3 4 8 7\r\nf 1 3 7 5\r\nf 2 6 8\r\nf 2 8 4"
    (path := tmp_path / "é & co.obj").write_bytes(f"\ufeffmtllib gone.mtl\r\n{corners}{faces}".encode())
    assert read_model(path, "mm").mesh.area == pytest.approx(0.0052)


def test_a_size_that_cannot_be_right_names_the_unit_that_would_be(tmp_path):
    path = write_cad(tmp_path / "in_metres.stl", STEP, per_metre=1)
    with pytest.raises(BidcdError, match=r"in_metres.stl is 0\.\d+ mm long.* in m, .*--parts-unit"):
        read_model(path, "mm")
    assert read_model(path, "m").mesh.area == pytest.approx(STEP.area)
    with pytest.raises(BidcdError, match="is flat"):
        read_model(write_cad(tmp_path / "sheet.stl", Mesh(ABSENT.vertices, ABSENT.triangles[:2])), "mm")


def test_a_folder_without_meshes_is_refused(tmp_path):
    (tmp_path / "housing.STEP").touch()
    (tmp_path / "._housing.stl").touch()
    with pytest.raises(BidcdError, match=r"holds no STL.*export housing.STEP"):
        read_models(PartsFolder(folder=str(tmp_path)))
    with pytest.raises(BidcdError, match="does not exist"):
        read_models(PartsFolder(folder=str(tmp_path / "gone")))


@pytest.mark.parametrize(
    ("mesh", "discrete", "continuous"),
    [
        (STEP, 0, 0),
        (ABSENT, 3, 0),
        (box((0, 0, 0), (0.03, 0.03, 0.03)), 23, 0),
        (tube(0.006, 0.01, 0, 0.009, HEXAGON), 11, 0),
        (Mesh.joined([tube(0, 0.04, 0, 0.01, np.tile([1, 1, 0.85, 0.85], 23)), tube(0, 0.01, 0.01, 0.02)]), 22, 0),
        (BUSH, 1, 1),
        (Mesh.joined([BUSH, tube(0.015, 0.02, 0.035, 0.05)]), 0, 1),
    ],
    ids=["step", "block", "cube", "nut", "gear", "bush", "flanged bush"],
)
def test_symmetries_are_all_found_and_leave_the_model_as_it_was(mesh, discrete, continuous):
    model = turned(mesh)
    symmetries = find_symmetries(model)
    assert (len(symmetries.discrete), len(symmetries.continuous)) == (discrete, continuous)
    caster = Raycaster(model.mesh)
    for turn in symmetries.discrete:
        assert caster.distances(transform_points(turn, model.mesh.vertices)).max() < 0.0003
    for axis in symmetries.continuous:
        assert abs(axis @ FILE_FROM_MESH[:3, 2]) == pytest.approx(1)


def test_a_mirror_image_is_another_shape():
    assert have_one_shape(CadModel("step", STEP), turned(STEP))
    assert not have_one_shape(CadModel("mirrored", Mesh(STEP.vertices * (1, -1, 1), STEP.triangles)), turned(STEP))


def test_a_model_keeps_its_id_when_files_are_added_renamed_or_changed(tmp_path):
    cad, dataset = tmp_path / "cad", tmp_path / "dataset"
    write_cad(cad / "m.ply", STEP), write_cad(cad / "n.ply", BUSH)
    assert ids_of(cad, dataset) == {"m.ply": 1, "n.ply": 2}
    (cad / "n.ply").rename(cad / "a.ply")
    write_cad(cad / "m.ply", ABSENT)
    assert ids_of(cad, dataset) == {"a.ply": 2, "m.ply": 3}
    assert list(ids_of(dataset / "models", dataset).values()) == [1, 2, 3]


def test_a_bop_folder_keeps_its_ids_and_symmetries(tmp_path):
    bop, dataset = tmp_path / "bop", tmp_path / "dataset"
    write_cad(bop / "obj_000007.ply", BUSH)
    (bop / "models_info.json").write_text(json.dumps({"7": {"diameter": 69.5}}))  # textured, so it has no symmetry
    assert ids_of(bop, dataset) == {"obj_000007.ply": 7}
    assert "symmetries_continuous" not in read_entries(dataset / "models")[7]
    write_cad(bop / "obj_000007.ply", STEP)
    with pytest.raises(BidcdError, match="is not object 7"):
        ids_of(bop, dataset)


def test_a_cell_finds_its_parts_from_its_own_folder(tmp_path):
    (path := tmp_path / "cell.yaml").write_text("parts: cad\n")
    stored = Cell.load(path).to_values()
    assert stored == {"version": 4, "parts": {"folder": str(tmp_path / "cad")}}
    assert Cell.from_yaml(Cell.load(path).to_yaml(), "stored").parts == Cell.load(path).parts
    assert Cell.from_yaml("parts: {folder: /cad, unit: inch}", "typed").parts.unit == "inch"
    assert Cell.from_yaml("parts:", "typed").to_values() == {"version": 1}


def test_the_simulators_files_are_its_parts(tmp_path):
    simulation = Simulation(3, SimOptions(views=1))
    write_cad_files(simulation, tmp_path)
    bodies = [body for body in simulation.scene.bodies if body.is_part]
    for part, body in zip(cad_parts(simulation), bodies, strict=True):
        placed = read_model(tmp_path / part.name, "mm").mesh.moved(part.base_from_part)
        assert Raycaster(body.mesh).distances(placed.vertices).max() < 1e-5


def test_a_model_keeps_its_id_when_only_its_rounding_and_triangles_change(tmp_path):
    cad, dataset = tmp_path / "cad", tmp_path / "dataset"
    write_cad(cad / "part.ply", STEP)
    assert ids_of(cad, dataset) == {"part.ply": 1}
    write_cad(cad / "part.ply", Mesh(STEP.vertices * (1 + 2e-7), STEP.triangles[::-1]))
    assert ids_of(cad, dataset) == {"part.ply": 1}
    moved_within_the_bounds = np.where(STEP.vertices == 0.03, 0.03001, STEP.vertices)
    write_cad(cad / "part.ply", Mesh(moved_within_the_bounds, STEP.triangles))
    assert ids_of(cad, dataset) == {"part.ply": 2}


def test_a_part_in_another_format_is_not_left_out_silently(tmp_path, caplog):
    write_cad(tmp_path / "step.ply", STEP)
    for name in "step.SLDPRT", "housing.3mf", "notes.txt", "._step.ply":
        (tmp_path / name).touch()
    assert len(read_models(PartsFolder(folder=str(tmp_path)))) == 1
    assert "export housing.3mf as STL" in caplog.text
