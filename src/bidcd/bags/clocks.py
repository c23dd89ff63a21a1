"""Whether a camera stamps its images by another clock than tf's."""

from collections.abc import Mapping

import numpy as np

from bidcd.bags.cameras import RecordedCamera
from bidcd.bags.index import BagIndex

MIN_OFFSET_NS = 150_000_000  # an image takes up to about this much longer than a transform to reach the recorder


def suspected_offset(camera: RecordedCamera, bag_index: BagIndex, frame: str) -> float | None:
    """Estimate the seconds to add to the stamps of a camera on this tf frame, if they seem to be off by more.

    The estimate is the whole offset, with any that was given. A slow link to the recorder looks just the same.
    """
    moving = bag_index.tree.moving_frames
    links = [link for link in bag_index.tree.ancestry(frame) if link in moving] or moving
    if not links:
        return None
    image_stamps, tf_stamps = camera.depth.stamps, bag_index.tree.stamps(links[0])
    image_latency_ns = np.median(np.subtract(camera.depth.arrivals, image_stamps))
    tf_latency_ns = np.median(bag_index.tf_latencies[links[0]])
    offset_ns = image_latency_ns - tf_latency_ns
    if abs(offset_ns) < MIN_OFFSET_NS:
        # A converted bag has lost its arrival times, but images and tf still start and end at about the same time.
        end_offsets_ns = np.array([tf_stamps[0] - min(image_stamps), tf_stamps[-1] - max(image_stamps)], float)
        have_same_sign = end_offsets_ns.prod() > 0
        offset_ns = end_offsets_ns.mean() if have_same_sign else 0
    uncorrected_ns = offset_ns - camera.clock_offset_ns
    return round(offset_ns / 1e9, 3) if abs(uncorrected_ns) >= MIN_OFFSET_NS else None


def describe_offsets(offsets: Mapping[str, float]) -> str:
    """Name each camera's clock offset in seconds, and say how to correct it."""
    causes = (
        f"The clock of {camera} is about {abs(offset):.3f} s {'behind' if offset > 0 else 'ahead of'} tf's."
        for camera, offset in offsets.items()
    )
    keys = ", ".join(f"{camera}: {{clock_offset: {offset:.3f}}}" for camera, offset in offsets.items())
    option = f"--clock-offset {next(iter(offsets.values())):.3f}, or " if len(offsets) == 1 else ""
    return f"{' '.join(causes)} Give {option}`streams: {{cameras: {{{keys}}}}}` in a cell file."
