"""What the arm really did in collected scenes, from the joint states and tf in their bags.

python bench/tour.py collected/bags/scene_0000 ...
"""

import argparse
from pathlib import Path

import numpy as np

from bidcd.bags.index import BagIndex
from bidcd.bags.storage import Storage
from bidcd.capture.ordering import travel
from bidcd.capture.tour import viewpoints_of
from bidcd.messages import topics

# The 10th and 90th percentiles in the paper's Table 1.
TABLE_1 = {"distance, mm": (349.7, 416.8), "elevation, °": (44.4, 78.2), "azimuth, °": (-151.3, 153.4)}
SHUFFLES = 1000


def measure(path: Path) -> None:
    storage = Storage(path)
    bag_index = BagIndex(storage)
    cell, robot = bag_index.cell, bag_index.cell.robot
    states = [message for message in storage.messages() if message.topic == topics.JOINT_STATES]
    angles = [dict(zip(state.name, state.position, strict=True)) for state in (one.decoded() for one in states)]
    stops = np.array([[by_name[name] for name in robot.joints] for by_name in angles])
    stamps = [state.stamp_ns for state in states]
    megabytes, minutes = sum(file.stat().st_size for file in storage.files) / 1e6, np.ptp(stamps) / 60e9
    print(f"{path}: {len(stops)} views, {megabytes:.0f} MB, {minutes:.1f} min from the first view to the last")

    park, rng = np.array(robot.park), np.random.default_rng(0)
    ordered, shuffled = travel(park, stops), np.mean([travel(park, rng.permutation(stops)) for _ in range(SHUFFLES)])
    print(f"  joint travel: {ordered:.1f} rad, {ordered / shuffled:.0%} of a random order's {shuffled:.1f} rad")

    flanges = np.array([bag_index.tree.lookup(cell.base_frame, robot.flange, stamp) for stamp in stamps])
    views = viewpoints_of(flanges @ cell.flange_from_rig, cell.workspace.focus) * (1000, 180 / np.pi, 180 / np.pi)
    for (name, paper), found in zip(TABLE_1.items(), np.percentile(views, (10, 90), axis=0).T, strict=True):
        print(f"  {name}: {found[0]:.1f} to {found[1]:.1f}; the paper has {paper[0]} to {paper[1]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bags", type=Path, nargs="+")
    for bag in parser.parse_args().bags:
        measure(bag)
