"""Measure what the arm really did in collected scenes, from the joint states and tf in their bags.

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
TO_TABLE_UNITS = (1000, 180 / np.pi, 180 / np.pi)  # from metres and radians
SHUFFLES = 1000


def joint_angles(message, joints) -> list[float]:
    state = message.decoded()
    angle_of = dict(zip(state.name, state.position, strict=True))
    return [angle_of[joint] for joint in joints]


def print_travel(park, stops) -> None:
    """Compare the tour's joint travel with the mean over random orders of the same stops."""
    rng = np.random.default_rng(0)
    ordered = travel(park, stops)
    shuffled = np.mean([travel(park, rng.permutation(stops)) for _ in range(SHUFFLES)])
    print(f"  joint travel: {ordered:.1f} rad, {ordered / shuffled:.0%} of a random order's {shuffled:.1f} rad")


def print_viewpoints(cell, base_from_flange) -> None:
    viewpoints = viewpoints_of(base_from_flange @ cell.flange_from_rig, cell.workspace.focus)
    for (name, paper), values in zip(TABLE_1.items(), (viewpoints * TO_TABLE_UNITS).T, strict=True):
        low, high = np.percentile(values, (10, 90))
        print(f"  {name}: {low:.1f} to {high:.1f}; the paper has {paper[0]} to {paper[1]}")


def measure(path: Path) -> None:
    storage = Storage(path)
    bag_index = BagIndex(storage)
    cell = bag_index.cell
    states = [message for message in storage.messages() if message.topic == topics.JOINT_STATES]  # one a view
    stamps_ns = [state.stamp_ns for state in states]

    megabytes = sum(file.stat().st_size for file in storage.files) / 1e6
    minutes = np.ptp(stamps_ns) / 60e9
    print(f"{path}: {len(states)} views, {megabytes:.0f} MB, {minutes:.1f} min from the first view to the last")

    stops = np.array([joint_angles(state, cell.robot.joints) for state in states])
    print_travel(np.array(cell.robot.park), stops)

    base_from_flange = [bag_index.tree.lookup(cell.base_frame, cell.robot.flange, stamp) for stamp in stamps_ns]
    print_viewpoints(cell, np.array(base_from_flange))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bags", type=Path, nargs="+")
    for bag in parser.parse_args().bags:
        measure(bag)


if __name__ == "__main__":
    main()
