"""Where a bag's cameras are in tf, with a cell's mounts in place of tf's own."""

from collections.abc import Mapping

from bidcd.bags.index import BagIndex
from bidcd.config.cell import Mount
from bidcd.geometry.transform_tree import TransformError, TransformTree

MOUNT_REMEDY = "give the camera's mount in a cell file, with --config"


def mount_frame(camera: str) -> str:
    """Name the frame that stands for a camera's colour optical frame where the cell mounts it."""
    return f"{camera} (mounted by the cell)"


def with_mounts(
    bag_index: BagIndex, optical_frames: Mapping[str, str], mounts: Mapping[str, Mount], base_frame: str | None
) -> TransformTree:
    """Return the bag's tf with a `mount_frame` for each camera, unless tf contradicts or lacks the mount's parent."""
    recorded, tree = bag_index.tree, bag_index.tree.copy()
    for camera in optical_frames.keys() & mounts.keys():
        mount, optical_frame = mounts[camera], optical_frames[camera]
        chain = recorded.ancestry(optical_frame)
        has_sound_chain = recorded.connects(optical_frame, mount.parent) and bag_index.tf_faults.keys().isdisjoint(
            chain
        )
        moves_on_parent = has_sound_chain and recorded.moving_links(mount.parent, optical_frame)
        is_fixed_in_base = mount.parent == base_frame and set(chain).isdisjoint(recorded.moving_frames)
        if not moves_on_parent and (mount.parent in recorded.frames or is_fixed_in_base):
            tree.add(mount.parent, mount_frame(camera), mount.parent_from_camera)
    return tree


def check_chain(bag_index: BagIndex, tree: TransformTree, frame: str) -> None:
    """Raise unless tf is sound from a camera's frame upwards."""
    for link in tree.ancestry(frame):
        if link in bag_index.tf_faults:
            raise TransformError(f"{bag_index.tf_faults[link]} If that link holds the camera, {MOUNT_REMEDY}.")
    if frame not in tree.frames:
        raise TransformError(
            f"tf in {bag_index.path} lacks {frame}. Record /tf_static, or {MOUNT_REMEDY}. "
            f"Its frames are: {', '.join(tree.frames)}."
        )


def default_base_frame(bag_index: BagIndex, tree: TransformTree, frames: list[str]) -> str:
    """Find the frame that carries whatever moves these frames of cameras."""
    base, moving = tree.fixed_base(frames), tree.moving_frames
    # Else a wrist camera whose mount is missing would pass for a fixed one.
    if moving and not any(tree.connects(base, frame) for frame in moving):
        raise TransformError(
            f"tf in {bag_index.path} is in unconnected trees: the cameras are under '{base}', and what moves is under "
            f"'{tree.ancestry(moving[0])[-1]}'. To join them, {MOUNT_REMEDY}. If the cameras are fixed, "
            f"base_frame there is enough. Its frames are: {', '.join(tree.frames)}."
        )
    return base
