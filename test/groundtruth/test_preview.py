from dataclasses import replace

import numpy as np
import pytest
from known_scene import BALLS, WORKSPACE, orbit

from bidcd.groundtruth.preview import Preview


@pytest.mark.parametrize("workspace", [WORKSPACE, None])
def test_the_preview_grows_with_each_view_and_lies_on_the_true_surface(workspace):
    preview, frames, sizes = Preview(workspace), orbit(4), []
    preview.add(replace(frames[0], depth=0 * frames[0].depth))
    assert not len(preview.surface()[0].triangles)
    for frame in frames:
        preview.add(frame)
        mesh, colours = preview.surface()
        sizes.append(len(mesh.triangles))
    assert 0 < sizes[0] < sizes[1] < sizes[-1]
    assert colours.shape == mesh.vertices.shape
    to_balls = [np.linalg.norm(mesh.vertices - centre, axis=1) - radius for centre, radius in BALLS]
    assert np.percentile(np.abs([mesh.vertices[:, 2], *to_balls]).min(axis=0), 95) < 0.002
    assert mesh.vertices[:, 2].max() > 0.065
