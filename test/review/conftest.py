import shutil

import pytest
from known_scene import WORKSPACE, orbit, write_bag

from bidcd.workflows.groundtruth import make_ground_truth


@pytest.fixture(scope="session")
def fused(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fused")
    return make_ground_truth(write_bag(orbit(10), folder / "<img src=x> é"), folder / "dataset", workspace=WORKSPACE)


@pytest.fixture
def dataset(fused, tmp_path):
    """A scene that passed, and a copy of it that failed."""
    for name in (fused.path.name, "worst"):
        shutil.copytree(fused.path, tmp_path / "dataset" / name)
    failed = {"verdict": "failed", "findings": {"moved": "Something moved."}}
    type(fused)(tmp_path / "dataset" / "worst").update_info(quality=fused.quality.model_dump() | failed)
    return tmp_path / "dataset"
