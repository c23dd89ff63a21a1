from pathlib import Path

import pytest

from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import MESH_FILE, Layer


class PlainFusion:
    """Takes the place of the reconstruction, for tests of what happens around it: ground truth is the input's depth."""

    def __init__(self):
        self.quality = SceneFolder(Path(__file__).parent / "version_1/gt/dataset/fused").quality.model_dump()
        self.results, self.runs, self.meanwhile = {}, 0, lambda: None

    def __call__(self, recording, settings, workspace, writer, progress, catalogue):
        self.runs += 1
        self.meanwhile()
        for frame in recording:
            writer.add_frame(frame)
            writer.refine_pose(frame.id, frame.pose)
            writer.add_image(Layer.DEPTH_GT, frame.id, frame.depth)
        (writer.path / MESH_FILE).write_text(f"run {self.runs}")
        quality = self.quality | {"frames": dict.fromkeys(recording.ids, self.quality["frames"][0])}
        return {"workspace": (-1, 1, -1, 1, -1, 1), "voxel": 0.01, "method": "plain", "quality": quality} | self.results


@pytest.fixture
def fusion(monkeypatch):
    monkeypatch.setattr("bidcd.workflows.fusing.write_layers", fusion := PlainFusion())
    return fusion
