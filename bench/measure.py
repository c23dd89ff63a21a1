"""Running a command as a user would, and what it cost."""

import subprocess
import sys
from dataclasses import replace
from tempfile import NamedTemporaryFile

import cv2
import numpy as np

from bidcd.bags.writer import BagWriter
from bidcd.geometry.transforms import to_quaternion
from bidcd.messages import encoding, topics
from bidcd.recordings import open_recording

FIRST_STAMP_S = 100
TUM_UNITS_PER_METRE = 5000
FRAME_PERIOD_S = 3  # long enough for each frame to be a stop of its own


def run(*command, output=subprocess.DEVNULL):
    """Run Python with these arguments, and return the whole process's seconds and its peak memory in GB."""
    with NamedTemporaryFile("r") as cost:
        # A child of this process would inherit its peak memory, so GNU time starts the command.
        timed = ["time", "--format", "%e %M", "--output", cost.name, sys.executable, *map(str, command)]
        subprocess.run(timed, stdout=output, check=True)
        seconds, peak_kb = map(float, cost.read().split())
    return seconds, peak_kb / 1e6


def bidcd(*arguments, output=subprocess.DEVNULL):
    return run("-m", "bidcd", *arguments, output=output)


def run_shown(*arguments):
    """Run a bidcd command, and show it and its output."""
    print("$ bidcd", *arguments, flush=True)
    bidcd(*arguments, output=None)


def as_bag(frames, path):
    """Write frames as a plain recording, with no truth and no cell."""
    writer = BagWriter(path)
    for index, frame in enumerate(frames):
        stamp_ns = (FIRST_STAMP_S + FRAME_PERIOD_S * index) * 10**9
        link = "base", topics.optical_frame(frame.camera), frame.pose
        writer.append([encoding.tf_message(topics.TF, stamp_ns, [link]), *encoding.camera_messages(frame, stamp_ns)])
    return path


def as_tum_folder(frames, folder):
    """Write one camera's frames in the layout of TUM RGB-D."""
    lists = {"rgb": [], "depth": [], "groundtruth": []}
    for index, frame in enumerate(frames):
        stamp = FIRST_STAMP_S + FRAME_PERIOD_S * index
        images = {"rgb": frame.rgb[..., ::-1], "depth": np.rint(TUM_UNITS_PER_METRE * frame.reading).astype(np.uint16)}
        for name, image in images.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / name / f"{stamp}.png"), image)
            lists[name].append(f"{stamp} {name}/{stamp}.png")
        lists["groundtruth"].append(" ".join(map(str, (stamp, *frame.pose[:3, 3], *to_quaternion(frame.pose)))))
    for name, lines in lists.items():
        (folder / f"{name}.txt").write_text("\n".join(lines))
    np.savetxt(folder / "intrinsics.txt", frame.intrinsics.matrix)
    return folder


def repeated(source, count):
    """Make a bag of so many frames, by going through another's again and again."""
    if not (bag := source.with_name(f"repeated_{count}")).exists():
        frames = list(open_recording(source))
        as_bag((replace(frames[index % len(frames)], id=index) for index in range(count)), bag)
    return bag
