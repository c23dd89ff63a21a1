"""A model that is too short fits nearly all of a rod's outline, and must still be refused."""

import numpy as np
import pytest
from known_scene import CAMERA, WORKSPACE, orbit

from bidcd.geometry.mesh import Mesh
from bidcd.geometry.raycasting import Raycaster
from bidcd.geometry.transforms import from_rpy
from bidcd.groundtruth.cad.continuation import continuing_area
from bidcd.groundtruth.cad.fused_scene import FusedScene
from bidcd.groundtruth.cad.model import CadModel
from bidcd.groundtruth.cad.placement import Placement
from bidcd.groundtruth.cad.refinement import refine
from bidcd.groundtruth.cad.selection import MAX_CONTINUING_AREA
from bidcd.groundtruth.cad.shape import Shape
from bidcd.groundtruth.cad.surface_fit import UnexplainedSurface
from bidcd.groundtruth.cad.verification import Evidence
from bidcd.groundtruth.model import FusedModel
from bidcd.groundtruth.scene_setup import SceneSetup
from bidcd.groundtruth.views import Observation
from bidcd.sim.shapes import box, lathe

UNIT = 0.002
RADIUS, LENGTH = 0.01, 0.14
BASE_FROM_ROD = from_rpy((-LENGTH / 2, 0, RADIUS), (0, np.pi / 2, 0))  # it lies along x
TABLE = box((-0.3, -0.3, -0.01), (0.3, 0.3, 0))
COVER = box((0.02, -0.04, 0), (0.12, 0.04, 0.035))  # over the rod's far end


def rod(length):
    """Its vertices are as dense as a fused surface's."""
    radii, heights = np.linspace(0, RADIUS, 5, endpoint=False), np.linspace(0, length, 70)
    return lathe([*((r, 0) for r in radii), *((RADIUS, z) for z in heights), *((r, length) for r in radii[::-1])])


def fused_scene(*others, is_clear=False):
    """The rod on a table, as flawless fusion would give it."""
    part = rod(LENGTH).moved(BASE_FROM_ROD)
    mesh = Mesh.joined([part, TABLE, *others])
    mesh = Mesh(mesh.vertices.astype(np.float32), mesh.triangles.astype(np.int32))
    caster, views = Raycaster(mesh), []
    for frame in orbit(6):
        hits = caster.view(CAMERA, frame.pose)
        grey = np.where((hits.triangle >= 0) & (hits.triangle < len(part.triangles)), 60, 160).astype(np.uint8)
        views.append(Observation(CAMERA, frame.pose, np.dstack([grey] * 3), hits.distance, np.zeros(grey.shape, bool)))
    is_part = np.arange(len(mesh.vertices)) < len(part.vertices)
    setup = SceneSetup(WORKSPACE, WORKSPACE, 0.37, UNIT, UNIT, np.eye(4), [])
    return FusedScene.of(FusedModel.of(mesh, is_part, is_part & is_clear, views), views, setup)


def placed_rod(length):
    """Its near end is where the true rod's is."""
    model = CadModel("rod", rod(length))
    return Placement(Shape.of(model, UNIT), BASE_FROM_ROD @ model.part_from_centred)


@pytest.mark.parametrize(
    ("length", "others", "objection"),
    [
        (LENGTH, [], None),
        (0.8 * LENGTH, [], "the colour images show no edge where it ends"),
        (0.8 * LENGTH, [COVER], "one of its ends is hidden"),
    ],
)
def test_both_ends_of_an_opaque_part_must_show(length, others, objection):
    scene = fused_scene(*others)
    whole = UnexplainedSurface(scene, np.ones(len(scene.surface), bool), free_space_cost=0.0)
    assert Evidence.of(refine(placed_rod(length), scene), whole, len(scene.views)).objection == objection


@pytest.mark.parametrize(("length", "goes_on"), [(LENGTH, False), (0.8 * LENGTH, True)])
def test_a_clear_parts_hull_must_end_with_its_model(length, goes_on):
    scene = fused_scene(is_clear=True)
    whole = UnexplainedSurface(scene, np.ones(len(scene.surface), bool), free_space_cost=0.0)
    assert (continuing_area(placed_rod(length), whole) > MAX_CONTINUING_AREA) == goes_on
