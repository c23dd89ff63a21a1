"""How quick the review page is on a dataset of the paper's size: 319 scenes of 140 frames at 720p.

    python bench/review_page.py FOLDER [--scene FUSED_SCENE] [--runs 5]

One simulated scene is repeated with links, so its images come from the system's cache. It needs Chromium.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import psutil
from measure import bidcd
from playwright.sync_api import sync_playwright

from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import CAMERAS_FILE, MESH_FILE, SCENE_FILE, Layer, image_name

SCENES, FRAMES = 319, 140
STEPS = 10
LOOK_S = 0.4  # at each frame, before the next

# Does something, and gives the milliseconds until the screen has shown another frame in all three pictures.
TIMED = """async (action) => {
  const frames = () => [...document.querySelectorAll(".picture:not([hidden])")].map((one) => one.dataset.frame);
  const [before, start] = [frames()[0], performance.now()];
  if (action.key) document.body.dispatchEvent(new KeyboardEvent("keydown", { key: action.key, bubbles: true }));
  else document.querySelector(action.click).click();
  let hasChanged = false;
  do {
    hasChanged ||= frames()[0] !== before;
    await new Promise(requestAnimationFrame);
  } while (!hasChanged || !frames().every(Boolean));
  return performance.now() - start;
}"""


def large_dataset(source, folder):
    """Each scene has its own JSON files, so that all of them have to be read."""
    scene, images = SceneFolder(source.resolve()), folder / "images"
    old_ids = {new: scene.ids[new % len(scene)] for new in range(FRAMES)}
    layers = [layer for layer in Layer if scene.has(layer)]
    for layer in layers:
        (images / layer).mkdir(parents=True)
        for new, old in old_ids.items():
            (images / image_name(layer, new)).symlink_to(scene.files(layer)[old])
    cameras = json.dumps({new: scene.records[old].values for new, old in old_ids.items()})
    frames = {new: scene.quality.frames[old] for new, old in old_ids.items()}
    info = scene.info.updated(quality=scene.quality.model_copy(update={"frames": frames})).encoded()

    for number in range(SCENES):
        (path := folder / "dataset" / f"scene_{number:04d}").mkdir(parents=True)
        (path / CAMERAS_FILE).write_text(cameras)
        (path / SCENE_FILE).write_bytes(info)
        (path / MESH_FILE).symlink_to(scene.path / MESH_FILE)
        for layer in layers:
            (path / layer).symlink_to((images / layer).resolve())


def review(dataset, page):
    """Yields what was timed, and its seconds."""
    start, command = time.perf_counter(), [sys.executable, "-m", "bidcd", "review", dataset, "--no-browser"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().split()[0]
        yield "from the command to its address", time.perf_counter() - start
        page.goto(address, wait_until="commit")
        page.wait_for_function("() => document.images[0]?.naturalWidth > 0")
        yield "from the command to the first thumbnail", time.perf_counter() - start
        page.wait_for_load_state("networkidle")

        yield "opening a scene", page.evaluate(TIMED, {"key": "Enter"}) / 1000
        start = time.perf_counter()
        page.wait_for_selector(".mesh.loaded")
        page.screenshot()  # which waits until the mesh is drawn
        yield "then its mesh, with no GPU", time.perf_counter() - start
        for step in range(STEPS):
            time.sleep(LOOK_S)
            yield "the next frame", page.evaluate(TIMED, {"key": "ArrowRight"}) / 1000
            time.sleep(LOOK_S)
            far = f"#tracks button:nth-of-type({FRAMES - 10 * step - 5})"
            yield "any other frame", page.evaluate(TIMED, {"click": far}) / 1000
        yield "the next scene", page.evaluate(TIMED, {"key": "ArrowDown"}) / 1000
        print(f"The server has {server.memory_info().rss / 1e9:.2f} GB", flush=True)
        server.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scene", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    folder = arguments.folder
    if not (folder / "dataset").exists():
        if not arguments.scene:
            bidcd("simulate", "-o", folder / "bags", "--seed", 810, "--views", 12)
            bidcd("gt", folder / "bags", "-o", folder / "fused")
        large_dataset(arguments.scene or folder / "fused/scene_0810", folder)

    times = defaultdict(list)
    with sync_playwright() as playwright:
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=program, args=["--enable-unsafe-swiftshader"])
        for _ in range(arguments.runs):
            with browser.new_page(viewport={"width": 1920, "height": 1080}) as page:
                for name, seconds in review(folder / "dataset", page):
                    times[name].append(seconds)
    for name, seconds in times.items():
        print(f"{name:<42}median {np.median(seconds):.2f} s, at most {max(seconds):.2f} s")
