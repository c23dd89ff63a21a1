"""What `bidcd doctor` checks in a running cell: topics, rates, clocks, tf, and what the cameras see."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bidcd.capture.arm_feed import ArmFeed
from bidcd.capture.checkup import Finding, attempt
from bidcd.capture.d415 import usable_range
from bidcd.capture.feeds import CameraFeed
from bidcd.capture.live_transforms import tree_of
from bidcd.capture.sensors import Sensors
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.aligned_depth import depth_imager_pose
from bidcd.geometry.arrays import Points, Transform
from bidcd.geometry.transforms import transform_points
from bidcd.geometry.workspace import Workspace
from bidcd.messages import decoding, topics
from bidcd.messages.frames import decode_frame

MIN_RATE = 0.7  # of the cell's fps
MAX_OUT_OF_RANGE = 0.05
MAX_TILT_DEG = 2.0
MAX_TABLE_OFFSET = 0.015
BRIGHTNESS = (40, 215)


def check_live(sensors: Sensors) -> Iterator[Finding]:
    """Check a running cell. `sensors` must have listened for a few seconds, and have stopped just now."""
    cell = sensors.cell
    arm = attempt("joint states", partial(_joints, sensors.arm))
    streams = [attempt(camera.name, partial(_stream, camera, cell)) for camera in sensors.cameras]
    rates = [attempt(camera.name, partial(_rate, camera, cell), "warn") for camera in sensors.cameras]
    yield arm
    for camera, stream, rate in zip(sensors.cameras, streams, rates, strict=True):
        yield stream
        if stream.verdict == "ok":
            yield from (rate, attempt(camera.name, partial(_brightness, camera), "warn"))
            yield attempt(camera.name, partial(_range, camera, cell))
            yield (placed := attempt(camera.name, partial(_tf, sensors, camera)))
            if placed.verdict == "ok" and cell.workspace:
                table = partial(_table, _points(sensors, camera), cell.workspace)
                yield attempt(camera.name, table, "FAIL" if cell.cameras[camera.name].calibrated else "warn")


def _joints(arm: ArmFeed) -> str:
    count = len(arm.positions())
    return f"{count} joints, read " + " and ".join(
        f"from {stream.topic} at {stream.rate:.0f} Hz" for stream in arm.streams
    )


def _stream(camera: CameraFeed, cell: Cell) -> str:
    if not camera.colour.messages:
        raise BidcdError(
            f"Nothing has arrived on {camera.colour.topic}. Check its serial and cable, and start the cameras: "
            "ros2 launch bidcd collect.launch.py hardware:=true record_only:=true cell:=CELL"
        )
    camera.burst_after(0)
    return f"colour and aligned depth at {cell.recording.width}×{cell.recording.height}, on our clock"


def _rate(camera: CameraFeed, cell: Cell) -> str:
    rate = min(camera.colour.rate, camera.depth.rate)
    if rate < MIN_RATE * cell.recording.fps:
        raise BidcdError(
            f"{rate:.1f} Hz of {cell.recording.fps}. Give each camera a USB 3 port of its own, or lower recording.fps."
        )
    return f"{rate:.1f} Hz"


def _brightness(camera: CameraFeed) -> str:
    mean = float(decoding.decode_colour(camera.colour.messages[-1].decoded()).mean())
    if not BRIGHTNESS[0] <= mean <= BRIGHTNESS[1]:
        raise BidcdError(f"The mean brightness is {mean:.0f} of 255. Change the light, or recording.exposure.")
    return f"mean brightness {mean:.0f} of 255"


def _range(camera: CameraFeed, cell: Cell) -> str:
    """Check that depth is in range. Readings past the far limit betray a preset that failed to load."""
    near, far = usable_range(cell.recording.width, cell.cameras[camera.name].disparity_shift)
    depth = decoding.decode_depth(camera.depth.messages[-1].decoded())  # the limits are on the reading itself
    readings = depth[depth > 0]
    if readings.size < 0.2 * depth.size:
        raise BidcdError(
            f"Only {readings.size / depth.size:.0%} of the image has depth. Hold the camera {near:.2f}–{far:.2f} m "
            "from the table. If it is there, look for 'Failed to load preset' in the driver's log."
        )
    if np.mean(readings > 1.05 * far) > MAX_OUT_OF_RANGE:
        raise BidcdError(f"It measures past {far:.2f} m, so its disparity shift is not in force. See the driver's log.")
    return f"depth on {readings.size / depth.size:.0%} of the image, median {np.median(readings):.2f} m"


def _pose(sensors: Sensors, camera: CameraFeed) -> Transform:
    static, moving = sensors.tf.snapshot(sensors.cell, camera.depth.messages[0].stamp_ns)
    return tree_of([*static, *moving]).lookup(str(sensors.cell.base_frame), topics.optical_frame(camera.name), 0)


def _tf(sensors: Sensors, camera: CameraFeed) -> str:
    return f"tf puts it at {np.round(_pose(sensors, camera)[:3, 3], 3).tolist()} in {sensors.cell.base_frame}"


def _points(sensors: Sensors, camera: CameraFeed) -> Points:
    colour, depth, info = (stream.messages[-1].decoded() for stream in (camera.colour, camera.depth, camera.depth_info))
    colour_from_depth = depth_imager_pose(tree_of(sensors.tf.static), topics.optical_frame(camera.name))
    correction, unit_mm = sensors.cell.depth_correction(camera.name), sensors.cell.streams.of(camera.name).depth_unit_mm
    frame = decode_frame(colour, depth, info, correction, colour_from_depth, unit_mm)
    points = frame.intrinsics.unproject(frame.depth)[frame.depth > 0]
    return transform_points(_pose(sensors, camera), points[::7].astype(float))


def _table(points: Points, workspace: Workspace) -> str:
    """Fit the table, which a mount that was given for the wrong frame tilts or misplaces."""
    offsets = points - workspace.focus
    offsets = offsets[np.all(np.abs(offsets[:, :2]) < workspace.size[:2] / 2, axis=1)]
    if len(offsets) < 500:
        raise BidcdError("It does not see the workspace. Aim it at the table; if it is, its mount is wrong.")
    basis, height = np.column_stack([offsets[:, :2], np.ones(len(offsets))]), offsets[:, 2]
    plane = np.array([0, 0, np.median(height)])
    for _ in range(10):  # the better half fits the table, whatever lies on it
        miss = np.abs(basis @ plane - height)
        inliers = miss <= np.median(miss)
        plane = np.linalg.lstsq(basis[inliers], height[inliers], rcond=None)[0]
    tilt = np.degrees(np.arctan(np.hypot(*plane[:2])))
    found = f"table at z = {workspace.focus[2] + plane[2]:.3f} m, tilted {tilt:.1f}°"
    if tilt > MAX_TILT_DEG or abs(plane[2]) > MAX_TABLE_OFFSET:
        raise BidcdError(
            f"It sees the {found}, but the workspace puts it level at {workspace.focus[2]:.3f} m. "
            "Correct workspace.z, or run `bidcd calibrate`: a mount is the pose of the colour optical frame."
        )
    return found
