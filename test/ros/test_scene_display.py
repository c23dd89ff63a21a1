"""The mesh that RViz gets."""

import numpy as np

from bidcd.geometry.mesh import Mesh
from bidcd.geometry.workspace import Workspace
from bidcd.messages import encoding, topics
from bidcd.ros.scene_display import _cloud, _cropped

CORNERS = np.array([(0, 0, 0), (0.1, 0, 0), (0, 0.1, 0)])
TWO_TRIANGLES = Mesh(np.vstack([CORNERS + 2, CORNERS]), np.array([(0, 1, 2), (5, 3, 4)]))
COLOURS = np.arange(18).reshape(6, 3)


def test_the_mesh_is_cut_to_the_workspace_and_keeps_its_colours():
    mesh, colours = _cropped(TWO_TRIANGLES, COLOURS, Workspace.from_limits([-1, 1] * 3))
    np.testing.assert_array_equal(mesh.vertices[mesh.triangles], [CORNERS[[2, 0, 1]]])
    np.testing.assert_array_equal(colours[mesh.triangles], [COLOURS[[5, 3, 4]]])


def test_with_nothing_in_the_workspace_all_of_it_is_shown():
    for workspace in None, Workspace.from_limits([3, 4] * 3):
        assert len(_cropped(TWO_TRIANGLES, COLOURS, workspace)[0].triangles) == 2


def test_the_cloud_has_each_vertex_with_its_colour():
    cloud = encoding.TYPES.deserialize_cdr(_cloud("base", TWO_TRIANGLES.vertices, COLOURS), topics.CLOUD_TYPE)
    rows = cloud.data.reshape(cloud.width, cloud.point_step)
    np.testing.assert_allclose(rows.view(np.float32)[:, :3], TWO_TRIANGLES.vertices)
    np.testing.assert_array_equal(rows[:, 14:11:-1], COLOURS)
