"""Bags as other people record them, written with rosbags and mcap and not with our writer."""

import sqlite3
import struct
from dataclasses import replace

import cv2
import numpy as np
import zstandard
from known_scene import SECOND, render
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from bidcd.geometry.transforms import interpolate
from bidcd.messages import encoding, topics
from bidcd.messages.encoding import TYPES, Message


def write_mcap(messages, path, **options):
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        writer, channels = McapWriter(file, **{"compression": CompressionType.NONE, "chunk_size": 1} | options), {}
        writer.start("ros2")
        for message in messages:
            if message.topic not in channels:
                schema = writer.register_schema(message.type, "ros2msg", b"")
                channels[message.topic] = writer.register_channel(message.topic, "cdr", schema)
            writer.add_message(channels[message.topic], message.stamp_ns, message.cdr, message.stamp_ns)
        writer.finish()
    return path


def write_sqlite(messages, path):
    path.parent.mkdir(exist_ok=True)
    links = list({(message.topic, message.type) for message in messages})
    with sqlite3.connect(path) as database:
        database.execute("CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type)")
        database.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
        database.executemany("INSERT INTO topics VALUES(?, ?, ?)", [(key, *link) for key, link in enumerate(links)])
        rows = [(links.index((one.topic, one.type)), one.stamp_ns, one.cdr) for one in messages]
        database.executemany("INSERT INTO messages VALUES(NULL, ?, ?, ?)", rows)
    database.close()
    return path


def write_ros1(messages, path):
    noetic = get_typestore(Stores.ROS1_NOETIC)
    noetic.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", topics.TF_TYPE))
    with rosbag1.Writer(path) as writer:
        kinds = {message.topic: message.type for message in messages}
        links = {topic: writer.add_connection(topic, kind, typestore=noetic) for topic, kind in kinds.items()}
        for message in messages:
            writer.write(links[message.topic], message.stamp_ns, TYPES.cdr_to_ros1(message.cdr, message.type))
    return path


def zstd_file(path):
    packed = path.with_name(f"{path.name}.zstd")
    packed.write_bytes(zstandard.compress(path.read_bytes()))
    path.unlink()
    return packed


def edited(message, **fields):
    content = replace(message.decoded(), **fields)
    return replace(message, cdr=bytes(TYPES.serialize_cdr(content, message.type)))


def pixels_of(message):
    image = message.decoded()
    return image.data.view("u2" if image.encoding == "16UC1" else "u1").reshape(image.height, image.width, -1)


def with_pixels(message, pixels, name, padding=0):
    rows = np.pad(np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding)))
    return edited(message, encoding=name, step=rows.shape[1], data=rows.ravel())


def compressed(message, suffix, form, pixels, prefix=b""):
    data = np.frombuffer(prefix + bytes(cv2.imencode(".png", pixels)[1]), np.uint8)
    content = TYPES.types[topics.COMPRESSED_TYPE](message.decoded().header, form, data)
    cdr = bytes(TYPES.serialize_cdr(content, topics.COMPRESSED_TYPE))
    return Message(message.topic + suffix, topics.COMPRESSED_TYPE, message.stamp_ns, cdr)


def compressed_float_depth(message):
    """As compressed_depth_image_transport quantises it, by default."""
    scale, metres = 100.0 * 101.0, pixels_of(message) / 1000
    offset = 1 - scale / 10.0
    levels = np.where(metres > 0, np.rint(scale / np.maximum(metres, 0.01) + offset), 0).astype(np.uint16)
    prefix = struct.pack("<iff", 0, scale, offset)
    return compressed(message, "/compressedDepth", "32FC1; compressedDepth png", levels, prefix)


def continuous(frames, rest=0.8, move=0.6, rate=10, tf_rate=50):
    """The messages of `ros2 bag record`, while an arm goes from one frame's pose to the next."""
    camera, rng = frames[0], np.random.default_rng(0)
    child, period = topics.optical_frame(camera.camera), rest + move
    for tick in range(round((len(frames) * period - move) * tf_rate) + 1):
        (stop, into), stamp_ns = divmod(tick / tf_rate + 1e-9, period), 100 * SECOND + tick * SECOND // tf_rate
        start, end = frames[int(stop)], frames[min(int(stop) + 1, len(frames) - 1)]
        share = np.clip((into - rest) / move, 0, 1)
        pose = interpolate(start.pose, end.pose, share**2 * (3 - 2 * share) if rest else share)
        reported = pose.copy()
        reported[:3, 3] += rng.normal(0, 1e-5, 3)
        yield encoding.tf_message(topics.TF, stamp_ns, [("base", child, reported)])
        if tick % (tf_rate // rate) == 0:
            rgb, depth = render(pose, start.intrinsics) if share > 1e-6 else (start.rgb, start.depth)
            yield from encoding.camera_messages(replace(start, rgb=rgb, depth=depth), stamp_ns)
