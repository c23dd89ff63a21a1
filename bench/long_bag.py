"""Peak memory of `bidcd gt` on a continuous recording, and on one ten times as long.

python bench/long_bag.py FOLDER
"""

import sys
from pathlib import Path

from groundtruth import ours, run_afresh

from bidcd.bags.writer import BagWriter
from bidcd.messages import encoding, topics
from bidcd.sim.simulation import SimOptions, Simulation

IMAGE_PERIOD_NS = 200_000_000


def record(frames, images_per_stop, path):
    """Write a bag in which the arm rests at each frame's pose for so many images."""
    writer = BagWriter(path)
    stop_ns = images_per_stop * IMAGE_PERIOD_NS
    for stop, frame in enumerate(frames, start=1):
        link = "base", topics.optical_frame(frame.camera), frame.pose
        messages = []
        for stamp_ns in range(stop * stop_ns, (stop + 1) * stop_ns, IMAGE_PERIOD_NS):
            messages.append(encoding.tf_message(topics.TF, stamp_ns, [link]))
            messages.extend(encoding.camera_messages(frame, stamp_ns))
        writer.append(messages)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    frames = [view.frames[0].frame for view in Simulation(0, SimOptions(views=16, width=640))]
    for images_per_stop in (15, 150):
        bag = folder / f"continuous_{images_per_stop}"
        if not bag.exists():
            record(frames, images_per_stop, bag)
        seconds, memory = run_afresh(ours, bag, folder)
        size_gb = sum(file.stat().st_size for file in bag.iterdir()) / 1e9
        pairs = images_per_stop * len(frames)
        print(f"{pairs} image pairs, {size_gb:.2f} GB: {seconds:.1f} s, {memory:.2f} GB of memory")
