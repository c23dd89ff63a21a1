import shutil
import threading
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlencode

import numpy as np
import pytest
from known_scene import CAMERA, WORKSPACE, orbit, write_bag, write_folder
from playwright.sync_api import expect, sync_playwright

from bidcd.geometry.transforms import from_rpy
from bidcd.review.dataset import Dataset
from bidcd.review.server import review_server
from bidcd.scenes.folder import SceneFolder
from bidcd.workflows import revising
from bidcd.workflows.groundtruth import make_ground_truth

BROWSERS = "chromium-headless-shell", "chromium", "google-chrome"
PATIENCE_MS = 30_000
WITHOUT_MESH = "colour,truth,raw-error,source"  # starting WebGL without a GPU takes a second or two

expect.set_options(timeout=PATIENCE_MS)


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


@pytest.fixture(scope="session")
def bumped(tmp_path_factory):
    """A small scene whose camera is knocked by 6 mm and 2° before frame 7 of 10."""
    folder, knock = tmp_path_factory.mktemp("bumped"), from_rpy((0.006, 0, 0), (np.radians(2), 0, 0))
    frames = orbit(10, CAMERA.resized(160, 120))
    frames[7:] = [replace(frame, base_from_camera=frame.pose @ knock) for frame in frames[7:]]
    return make_ground_truth(write_folder(frames, folder / "bumped"), folder / "dataset", workspace=WORKSPACE)


@pytest.fixture
def scenes(bumped, tmp_path):
    """Three scenes, worst first: one that failed, the bumped one, and one that passed and has an awkward name."""
    moved = {
        "findings": {"moved": "Something moved."},
        "change": {"area_mm2": 90, "frame": 4, "place": (0.03, 0, 0.07)},
    }
    qualities = {
        "failed": {"verdict": "failed", **moved},
        "bumped": {},
        "<b>good & é": {"verdict": "passed", "findings": {}},
    }
    paths = [shutil.copytree(bumped.path, tmp_path / "scenes" / name) for name in qualities]
    for path in paths:
        SceneFolder(path).update_info(quality=bumped.quality.model_dump() | qualities[path.name])
    return SimpleNamespace(folder=tmp_path / "scenes", failed=paths[0], bumped=paths[1], good=paths[2])


class Server:
    """`bidcd review` in a thread. Started again, it has the same address."""

    def __init__(self, folder):
        self.folder, self.port, self.running = folder, 0, None
        self.start()

    @property
    def address(self):
        return f"http://127.0.0.1:{self.port}/"

    def start(self):
        dataset = Dataset(self.folder)
        server = review_server(dataset, revising, self.port)
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        self.port, self.running = server.port, (server, thread, dataset)

    def stop(self):
        if self.running:
            (server, thread, dataset), self.running = self.running, None
            server.shutdown()
            thread.join()
            dataset.close()


@pytest.fixture
def server(scenes):
    yield (server := Server(scenes.folder))
    server.stop()


@pytest.fixture(scope="session")
def browser():
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip("Chromium is not installed: run make browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def visit(browser, server):
    """Open the page in a new tab of 1280×720, at a place. A script's error or a request to elsewhere fails the test."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 720}), []
    context.set_default_timeout(PATIENCE_MS)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda request: request.url.startswith(server.address) or faults.append(request.url))

    def open_tab(**place):
        page = context.new_page()
        page.goto(f"{server.address}#{urlencode({'pictures': WITHOUT_MESH} | place)}")
        return page

    yield open_tab
    context.close()
    assert not faults
