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
FRAME_CHANGES = 10  # of each kind, in a run
LOOK_S = 0.4  # the pause at each frame, before the next is asked for

# Presses a key or clicks, and gives the milliseconds until all three pictures show another frame.
TIME_ACTION = """async (action) => {
  const pictures = () => [...document.querySelectorAll(".picture:not([hidden])")];
  const frames = () => pictures().map((picture) => picture.dataset.frame);
  const before = frames()[0];
  const start = performance.now();
  if (action.key) document.body.dispatchEvent(new KeyboardEvent("keydown", { key: action.key, bubbles: true }));
  else document.querySelector(action.click).click();
  let hasChanged = false;
  do {
    hasChanged ||= frames()[0] !== before;
    await new Promise(requestAnimationFrame);
  } while (!hasChanged || !frames().every(Boolean));
  return performance.now() - start;
}"""


def write_large_dataset(source, folder):
    """Repeat a scene with links. Each copy has its own JSON files, so that all of them have to be read."""
    scene = SceneFolder(source.resolve())
    images = folder / "images"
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
        path = folder / "dataset" / f"scene_{number:04d}"
        path.mkdir(parents=True)
        (path / CAMERAS_FILE).write_text(cameras)
        (path / SCENE_FILE).write_bytes(info)
        (path / MESH_FILE).symlink_to(scene.path / MESH_FILE)
        for layer in layers:
            (path / layer).symlink_to((images / layer).resolve())


def time_review(dataset, page):
    """Go through the page as a reviewer would, and yield each step's name and seconds."""

    def seconds_for(**action):
        return page.evaluate(TIME_ACTION, action) / 1000

    command = [sys.executable, "-m", "bidcd", "review", dataset, "--no-browser"]
    start = time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().split()[0]
        yield "from the command to its address", time.perf_counter() - start
        page.goto(address, wait_until="commit")
        page.wait_for_function("() => document.images[0]?.naturalWidth > 0")
        yield "from the command to the first thumbnail", time.perf_counter() - start
        page.wait_for_load_state("networkidle")

        yield "opening a scene", seconds_for(key="Enter")
        start = time.perf_counter()
        page.wait_for_selector(".mesh.loaded")
        page.screenshot()  # which waits until the mesh is drawn
        yield "then its mesh, with no GPU", time.perf_counter() - start
        for step in range(FRAME_CHANGES):
            time.sleep(LOOK_S)
            yield "the next frame", seconds_for(key="ArrowRight")
            time.sleep(LOOK_S)
            distant_bar = f"#tracks button:nth-of-type({FRAMES - 10 * step - 5})"
            yield "any other frame", seconds_for(click=distant_bar)
        yield "the next scene", seconds_for(key="ArrowDown")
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
        write_large_dataset(arguments.scene or folder / "fused/scene_0810", folder)

    times = defaultdict(list)
    with sync_playwright() as playwright:
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=program, args=["--enable-unsafe-swiftshader"])
        for _ in range(arguments.runs):
            with browser.new_page(viewport={"width": 1920, "height": 1080}) as page:
                for name, seconds in time_review(folder / "dataset", page):
                    times[name].append(seconds)
    for name, seconds in times.items():
        print(f"{name:<42}median {np.median(seconds):.2f} s, at most {max(seconds):.2f} s")
