import json
import shutil
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlparse

import pytest
from known_scene import WORKSPACE
from playwright.sync_api import expect, sync_playwright

from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.workflows.groundtruth import make_ground_truth

expect.set_options(timeout=90_000)


@pytest.fixture
def address(dataset):
    command = [sys.executable, "-m", "bidcd", "review", dataset, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().split()[0]
        server.terminate()


@pytest.fixture
def page(address):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"]).new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request.url))
        page.goto(address)
        yield page
        assert not faults


def test_the_worst_scene_comes_first_with_depth_under_the_cursor_and_a_mesh(page, dataset):
    expect(page.locator("#scenes li")).to_have_text(["worst", "<img src=x> é"])
    expect(page.locator("#findings")).to_have_text("Something moved.")
    expect(page.locator("#pictures figcaption")).to_contain_text(
        ["Colour", "Raw", "Cleaned", "Ground truth", "against"]
    )
    page.get_by_alt_text("Cleaned").hover()
    expect(page.locator("#depth")).to_contain_text("Ground truth")
    shown = float(page.locator("#depth").inner_text().split("Ground truth ")[1].split()[0])
    frame_id = int(page.locator("#frames [aria-current]").inner_text())
    assert shown == pytest.approx(1000 * SceneFolder(dataset / "worst").read(Layer.DEPTH_GT, frame_id)[120, 160], abs=3)

    picture = "document.getElementById('mesh').toDataURL()"
    page.wait_for_function(f"() => {picture}.length > 100000")
    before = page.evaluate(picture)
    page.locator("#mesh").drag_to(page.locator("#mesh"), target_position={"x": 20, "y": 20})
    page.wait_for_function(f"before => {picture} !== before", arg=before)


def test_decisions_are_saved_at_once_and_survive_fusing_again(page, dataset, fused):
    expect(page.locator("#name")).to_have_text("worst")
    assert not SceneFolder(dataset / "worst").usable_ids
    page.keyboard.press("a")
    expect(page.locator("#name")).to_have_text(fused.path.name)
    assert len(SceneFolder(dataset / "worst").usable_ids) == 10

    page.keyboard.press("ArrowRight")
    page.keyboard.press("f")
    expect(page.locator("#frames .rejected")).to_have_count(1)
    rejected = int(page.locator("#frames .rejected").inner_text())
    page.keyboard.press("s")
    expect(page.locator("#state")).to_have_text("strict, passed")
    again = make_ground_truth(fused.info.source, dataset, workspace=WORKSPACE.grown(0.01))
    assert (again.info.preset, set(again.ids) - set(again.usable_ids)) == ("strict", {rejected})

    page.keyboard.press("x")
    expect(page.locator("#progress")).to_have_text("2 of 2 decided")
    assert not SceneFolder(again.path).usable_ids


def test_only_its_own_page_is_answered(address, dataset):
    (listing := HTTPConnection(urlparse(address).netloc)).request("GET", "/scenes")
    worst = json.load(listing.getresponse())[0]
    curation = f"/scenes/{worst['key']}/curation"

    def status(path=f"{curation}?revision={worst['revision']}", body='{"decision": "accepted"}', **headers):
        connection = HTTPConnection(urlparse(address).netloc)
        connection.request("POST", path, body, {"Content-Type": "application/json", **headers})
        return connection.getresponse().status

    assert urlparse(address).hostname == "127.0.0.1"
    assert status(Origin="http://other.example") == status(**{"Sec-Fetch-Site": "cross-site"}) == 403
    assert status(Host="other.example") == status(body="[]") == 400
    assert status(body='{"decision": "maybe"}') == 409
    assert status("/scenes/0/curation") == status(f"{curation}?revision=other") == 409
    assert SceneFolder(dataset / "worst").curation.decision is None
    assert status(Origin=address.rstrip("/")) == 200
