"""A scene with closed-form depth, which owes nothing to the simulator: two balls on a patterned plane."""

from dataclasses import replace

import numpy as np

from bidcd.bags.writer import BagWriter
from bidcd.config.cell import Cell
from bidcd.config.viewpoints import aim_at
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import from_rpy, invert
from bidcd.geometry.workspace import Workspace
from bidcd.messages import encoding, topics
from bidcd.scenes.writer import SceneWriter

CAMERA = Intrinsics(320, 240, 300.0, 301.0, 158.2, 121.7)
WORKSPACE = Workspace((-0.15, 0.15), (-0.15, 0.15), (-0.02, 0.1))
BALLS = (((0.03, 0.0, 0.03), 0.04), ((-0.06, 0.05, 0.01), 0.025))
SECOND = 10**9
MOUNT_XYZ, MOUNT_RPY = (0.03, 0, 0.05), (0.1, 0, 0.8)  # of each camera on its flange, in a bag


def render(pose, camera=CAMERA, balls=BALLS):
    v, u = np.mgrid[: camera.height, : camera.width]
    rays = np.stack([(u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy, np.ones(u.shape)], -1) @ pose[:3, :3].T
    origin = pose[:3, 3]
    depth = np.where(rays[..., 2] < 0, -origin[2] / rays[..., 2], np.inf)
    for centre, radius in balls:
        a, b, c = np.sum(rays**2, -1), rays @ (origin - centre), np.sum((origin - centre) ** 2) - radius**2
        root = b * b - a * c
        depth = np.minimum(depth, np.where(root > 0, (-b - np.sqrt(np.abs(root))) / a, np.inf))
    depth = np.where(depth < 2, depth, 0)
    x, y, z = np.moveaxis(origin + rays * depth[..., None], -1, 0)
    pattern = np.sin(170 * x + 3 * np.sin(40 * y)) * np.cos(130 * y + 90 * z)
    rgb = np.stack([150 + 60 * pattern, 140 + 50 * pattern + 600 * z, 120 + 40 * pattern], -1)
    return np.clip(rgb, 0, 255).astype(np.uint8), depth.astype(np.float32)


def orbit(count=10, camera=CAMERA):
    """Frames with exact poses, and depth in whole millimetres as the driver gives it."""
    frames = []
    for index in range(count):
        pose = aim_at(np.zeros(3), 0.36 + 0.01 * (index % 4), np.radians(50 + 11 * (index % 3)), 2.4 * index)
        pose = pose @ from_rpy((0, 0, 0), (0, 0, 1.3 * index))
        rgb, depth = render(pose, camera)
        frames.append(Frame(index, rgb, depth.round(3), camera, pose, "wrist", (100 + 2 * index) * SECOND))
    return frames


def reposed(frames, change):
    return [replace(frame, base_from_camera=change(frame.pose)) for frame in frames]


def write_folder(frames, path):
    writer = SceneWriter(path)
    for frame in frames:
        writer.add_frame(frame)
    writer.finish({})
    return path


def bag_messages(frames):
    """As a driver and a robot would publish them: no cell, and a world frame above the robot's base."""
    flange_from_camera = from_rpy(MOUNT_XYZ, MOUNT_RPY)
    messages = []
    for index, frame in enumerate(frames):
        stamp_ns = frame.stamp_ns or (100 + 2 * index) * SECOND
        flange = f"{frame.camera}_flange"
        fixed = [
            ("world", "base", from_rpy((1, 2, 3), (0, 0, 1))),
            (flange, topics.optical_frame(frame.camera), flange_from_camera),
        ]
        messages += [
            encoding.tf_message(topics.TF_STATIC, stamp_ns, fixed),
            encoding.tf_message(topics.TF, stamp_ns, [("base", flange, frame.pose @ invert(flange_from_camera))]),
            *encoding.camera_messages(frame, stamp_ns),
        ]
    return messages


def cell_of(name="wrist", parent="wrist_flange", xyz=MOUNT_XYZ, **camera):
    """By default, the cell that `bag_messages` publishes."""
    mount = {"parent": parent, "xyz": xyz, "rpy_deg": np.degrees(MOUNT_RPY).tolist()}
    return Cell.checked({"cameras": {name: {"mount": mount, **camera}}}, "test")


def write_bag(frames, path, messages=None):
    BagWriter(path).append(messages or bag_messages(frames))
    return path


def assert_same_frames(found, expected, depth_tolerance=1e-6):
    found = list(found)
    assert [(frame.id, frame.camera) for frame in found] == [(frame.id, frame.camera) for frame in expected]
    for frame, wanted in zip(found, expected, strict=True):
        assert frame.intrinsics == wanted.intrinsics
        np.testing.assert_array_equal(frame.rgb, wanted.rgb)
        np.testing.assert_allclose(frame.depth, wanted.depth, atol=depth_tolerance)
        np.testing.assert_allclose(frame.pose, wanted.pose, atol=1e-9)
