"""Running a command as a user would, and what it cost."""

import os
import subprocess
import sys
import time
from dataclasses import replace

from bidcd.bags.writer import BagWriter
from bidcd.messages import encoding, topics
from bidcd.recordings import open_recording

FIRST_STAMP_S = 100
FRAME_PERIOD_S = 3  # long enough for each frame to be a stop of its own


def run(*command, output=subprocess.DEVNULL):
    """Run Python with these arguments, and return the whole process's seconds and its peak memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=output)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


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


def repeated(source, count):
    """Make a bag of so many frames, by going through another's again and again."""
    if not (bag := source.with_name(f"repeated_{count}")).exists():
        frames = list(open_recording(source))
        as_bag((replace(frames[index % len(frames)], id=index) for index in range(count)), bag)
    return bag
