import numpy as np
import pytest

from bidcd.geometry.blocks import Blocks
from bidcd.geometry.isosurface import isosurface

CENTRE, RADIUS = np.array([14.3, 15.1, 12.7]), 10.2
BALL = np.linalg.norm(np.moveaxis(np.indices((30, 29, 27)), 0, -1) - CENTRE, axis=-1) - RADIUS


def test_a_ball_comes_out_round_closed_and_facing_outwards():
    mesh = isosurface(BALL)
    np.testing.assert_allclose(np.linalg.norm(mesh.vertices - CENTRE, axis=1), RADIUS, atol=0.06)
    volume = np.sum(mesh.area_vectors * mesh.vertices[mesh.triangles[:, 0]]) / 3
    assert volume == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.02)
    edges = {(a, b) for corners in mesh.triangles.tolist() for a, b in zip(corners, np.roll(corners, 1), strict=True)}
    assert edges == {(b, a) for a, b in edges}


def test_no_surface_is_drawn_beside_what_is_unknown():
    field = BALL.copy()
    field[15:] = np.nan
    assert 13 < isosurface(field).vertices[:, 0].max() <= 14


def test_a_field_with_one_sign_has_no_surface():
    assert not len(isosurface(np.ones((5, 5, 5))).triangles)


def test_blocks_are_found_on_either_side_of_the_origin():
    blocks = Blocks.at(np.array([[3, -2, 0], [-700, 5, -1], [3, -2, 0]]))
    assert blocks.coordinates.tolist() == [[-700, 5, -1], [3, -2, 0]]
    assert blocks.find(np.array([[3, -2, 0], [3, -2, 1], [-700, 5, -1]])).tolist() == [1, -1, 0]
