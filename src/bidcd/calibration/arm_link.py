"""Finding the end of the arm in tf."""

from collections.abc import Collection
from itertools import pairwise

from bidcd.errors import BidcdError
from bidcd.geometry.transform_tree import TransformTree


def moving_joints(tree: TransformTree, frame: str, base_frame: str | None) -> list[str]:
    """List the frames that move against their parent, from `frame` up to the base frame or the root."""
    joints = []
    for child, parent in pairwise(tree.ancestry(frame)):
        if child == base_frame:
            break
        if tree.moving_links(parent, child):
            joints.append(child)
    return joints


def find_arm_end(tree: TransformTree, base_frame: str | None, optical_frames: Collection[str]) -> str | None:
    """Find the last link of the longest chain of moving joints, before it forks into fingers. None if nothing moves.

    Frames below a camera's are left out: those are what a marker tracker publishes.
    """
    frames = [frame for frame in tree.frames if set(tree.ancestry(frame)).isdisjoint(optical_frames)]
    chains = [moving_joints(tree, frame, base_frame) for frame in frames]
    length = max(map(len, chains), default=0)
    if not length:
        return None
    longest = [chain for chain in chains if len(chain) == length]
    shared = [joint for joint in longest[0] if all(joint in chain for chain in longest)]
    if not shared:
        ends = ", ".join(sorted({chain[0] for chain in longest}))
        raise BidcdError(f"Several things move in tf: {ends}. Name the end of the arm with --flange.")
    return shared[0]
