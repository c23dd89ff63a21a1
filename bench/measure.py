"""Running a command as a user would, and what it cost."""

import os
import subprocess
import sys
import time
from dataclasses import replace

from bidcd.bags.writer import BagWriter
from bidcd.messages import encoding, topics
from bidcd.recordings import open_recording


def run(*command, output=subprocess.DEVNULL):
    """The whole Python process: seconds, and peak memory in GB."""
    start, process = time.perf_counter(), subprocess.Popen([sys.executable, *map(str, command)], stdout=output)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def bidcd(*arguments, output=subprocess.DEVNULL):
    return run("-m", "bidcd", *arguments, output=output)


def shown(*arguments):
    print("$ bidcd", *arguments, flush=True)
    bidcd(*arguments, output=None)


def as_bag(frames, path):
    """As a plain recording, with no truth and no cell."""
    writer = BagWriter(path)
    for index, frame in enumerate(frames):
        stamp_ns, pose = (100 + 3 * index) * 10**9, [("base", topics.optical_frame(frame.camera), frame.pose)]
        writer.append([encoding.tf_message(topics.TF, stamp_ns, pose), *encoding.camera_messages(frame, stamp_ns)])
    return path


def repeated(source, count):
    """A bag of so many frames, made by going through another's again and again."""
    if not (bag := source.with_name(f"repeated_{count}")).exists():
        frames = list(open_recording(source))
        as_bag((replace(frames[index % len(frames)], id=index) for index in range(count)), bag)
    return bag
