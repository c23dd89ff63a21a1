"""Peak memory of `bidcd gt` on a continuous recording, and on one ten times as long.

python bench/long_bag.py FOLDER
"""

import sys
from pathlib import Path

from groundtruth import WORKSPACE, ours

from bidcd.bags.writer import BagWriter
from bidcd.messages import encoding, topics
from bidcd.sim.simulation import SimOptions, Simulation

TICK_NS = 200_000_000


def record(frames, ticks, path):
    """The arm rests at each frame's pose for so many images."""
    writer = BagWriter(path)
    for stop, frame in enumerate(frames):
        pose, messages = [("base", topics.optical_frame(frame.camera), frame.pose)], []
        for stamp_ns in range((stop + 1) * ticks * TICK_NS, (stop + 2) * ticks * TICK_NS, TICK_NS):
            messages += [encoding.tf_message(topics.TF, stamp_ns, pose), *encoding.camera_messages(frame, stamp_ns)]
        writer.append(messages)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    frames = [view.frames[0].frame for view in Simulation(0, SimOptions(views=16, width=640))]
    for ticks in (15, 150):
        if not (bag := folder / f"continuous_{ticks}").exists():
            record(frames, ticks, bag)
        seconds, memory = ours(bag, folder, WORKSPACE)
        size = sum(file.stat().st_size for file in bag.iterdir()) / 1e9
        print(f"{ticks * len(frames)} image pairs, {size:.2f} GB: {seconds:.1f} s, {memory:.2f} GB of memory")
