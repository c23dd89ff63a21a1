"""Depth from an imager of its own that tf does not place: in a driver's bag, and in RealSense Viewer's."""

import struct
from dataclasses import replace

import bag_forms as forms
import numpy as np
import pytest
from known_scene import CAMERA, SECOND, orbit, render
from rosbags import rosbag1
from rosbags.typesys import Stores, get_typestore

from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.transforms import from_rpy
from bidcd.messages import encoding, topics
from bidcd.messages.encoding import TYPES
from bidcd.recordings import open_recording, recordings_in

COLOUR, IMAGER = CAMERA.resized(160, 120), replace(CAMERA.resized(200, 150), fx=150.0, fy=150.0)
(FRAME,) = orbit(1, COLOUR)
DEPTH_POSE = {"xyz": (0.03, 0.002, -0.001), "rpy_deg": (1, 3, 2)}
COLOUR_FROM_DEPTH = from_rpy(DEPTH_POSE["xyz"], np.radians(DEPTH_POSE["rpy_deg"]))
COLOUR_INFO, _, COLOUR_IMAGE, _ = encoding.camera_messages(FRAME, FRAME.stamp_ns)
DEPTH_INFO = encoding.info_message("/camera/wrist/depth/camera_info", "imager", FRAME.stamp_ns, IMAGER)


def depth_image(unit_mm=1.0, stamp_ns=FRAME.stamp_ns):
    units = np.rint(1000 / unit_mm * render(FRAME.pose @ COLOUR_FROM_DEPTH, IMAGER)[1]).astype(np.uint16)
    return encoding.image_message("/camera/wrist/depth/image_rect_raw", "imager", stamp_ns, units, "16UC1")


def assert_aligned(recording):
    (found,) = recording
    np.testing.assert_array_equal(found.rgb, FRAME.rgb)
    assert np.mean(np.abs(found.depth - FRAME.depth) < 0.003) > 0.95


UNALIGNED = [COLOUR_INFO, COLOUR_IMAGE, DEPTH_INFO, depth_image()]


def test_the_drivers_extrinsics_topic_aligns_depth(tmp_path):
    def extrinsics(camera, pose):
        content = TYPES.types[topics.EXTRINSICS_TYPE](pose[:3, :3].ravel("F"), pose[:3, 3].copy())
        return encoding.serialised(f"/camera/{camera}/extrinsics/depth_to_color", 0, content)

    messages = [extrinsics("wr", np.eye(4)), extrinsics("wrist", COLOUR_FROM_DEPTH), *UNALIGNED]
    assert_aligned(open_recording(forms.write_mcap(messages, tmp_path / "bag.mcap")))


def test_without_extrinsics_the_cell_is_asked_for_them(tmp_path):
    bag = forms.write_mcap(UNALIGNED, tmp_path / "bag.mcap")
    with pytest.raises(BidcdError, match=r"not aligned.*extrinsics/depth_to_color.*streams\.depth_pose"):
        open_recording(bag)
    assert_aligned(open_recording(bag, Cell.checked({"streams": {"depth_pose": DEPTH_POSE}}, "test")))


def test_a_second_parent_does_not_cut_the_imagers_apart(tmp_path):
    optical = topics.optical_frame("wrist")
    links = [
        ("tool", optical, np.eye(4)),
        ("wrist_link", optical, np.eye(4)),
        ("wrist_link", "imager", COLOUR_FROM_DEPTH),
    ]
    bag = forms.write_mcap([encoding.tf_message(topics.TF_STATIC, 0, links), *UNALIGNED], tmp_path / "bag.mcap")
    assert_aligned(open_recording(bag, needs_poses=False))


def write_viewer_bag(path, unit_mm, *, is_new, depth_lag_ns):
    """Newer releases spell the option with an underscore, and append the unit to each image."""

    def ros1(message, **fields):
        content = message.decoded()
        edited = forms.edited(message, header=replace(content.header, frame_id="0"), **fields)
        return message.type, bytes(TYPES.cdr_to_ros1(edited.cdr, message.type))

    def image(message, metres, **fields):
        kind, data = ros1(message, **fields)
        return kind, data + struct.pack("<f", metres) * is_new

    def transform(pose):
        (link,) = encoding.tf_message(topics.TF, 0, [("a", "b", pose)]).decoded().transforms
        kind = link.transform.__msgtype__
        return kind, bytes(TYPES.cdr_to_ros1(TYPES.serialize_cdr(link.transform, kind), kind))

    depth, colour = "/device_0/sensor_0/Depth_0", "/device_0/sensor_1/Color_0"
    option = f"/device_0/sensor_0/option/Depth{'_' if is_new else ' '}Units/value"
    depth_message = depth_image(unit_mm, FRAME.stamp_ns - depth_lag_ns)
    entries = {
        option: (topics.FLOAT_TYPE, struct.pack("<f", unit_mm / 1000)),
        f"{depth}/info/camera_info": ros1(DEPTH_INFO, distortion_model="Brown Conrady", p=np.zeros(12)),
        f"{colour}/info/camera_info": ros1(COLOUR_INFO, distortion_model="Inverse Brown Conrady", d=np.full(5, 1e-9)),
        f"{depth}/tf/0": transform(np.eye(4)),
        f"{colour}/tf/0": transform(COLOUR_FROM_DEPTH),
        f"{depth}/image/data": image(depth_message, unit_mm / 1000, encoding="mono16"),
        f"{colour}/image/data": image(COLOUR_IMAGE, 0),
        "/device_0/sensor_0/Infrared_1/image/data": image(depth_message, 0),
    }
    noetic = get_typestore(Stores.ROS1_NOETIC)
    with rosbag1.Writer(path) as writer:
        for arrival_ns, (topic, (kind, data)) in enumerate(entries.items(), start=1):
            writer.write(writer.add_connection(topic, kind, typestore=noetic), arrival_ns, data)
    return path


@pytest.mark.parametrize(
    ("unit_mm", "is_new", "depth_lag_ns"), [(1, False, 0), (0.1, False, 60 * SECOND), (0.1, True, 0)]
)
def test_a_bag_of_realsense_viewer(tmp_path, unit_mm, is_new, depth_lag_ns):
    bag = write_viewer_bag(tmp_path / "20240101.bag", unit_mm, is_new=is_new, depth_lag_ns=depth_lag_ns)
    assert_aligned(open_recording(bag, needs_poses=False))


@pytest.mark.parametrize("is_compressed", [False, True])
def test_the_db3_files_of_a_newer_realsense_viewer(tmp_path, is_compressed):
    def described(stream, lens, pose):
        intrinsics = f"width={lens.width};height={lens.height};fx={lens.fx};ppx={lens.cx};fy={lens.fy};ppy={lens.cy}"
        rotation, translation = (",".join(map(str, values)) for values in (pose[:3, :3].ravel("F"), pose[:3, 3]))
        return {
            f"{stream}/camera_info": f"{intrinsics};model=Brown Conrady;coeffs=0,0,0,0,0",
            f"{stream}/tf/ref_1": f"rotation={rotation};translation={translation}",
        }

    depth, colour = "/device_0/sensor_0/Depth_0", "/device_0/sensor_1/Color_0"
    texts = described(depth, IMAGER, np.eye(4)) | described(colour, COLOUR, COLOUR_FROM_DEPTH)
    texts["/device_0/sensor_0/option/Depth_Units/value"] = "0.000100"
    image = forms.edited(replace(depth_image(0.1), topic=f"{depth}/image/data"), encoding="mono16")
    if is_compressed:
        pixels = forms.pixels_of(depth_image(0.1))
        image = forms.compressed(image, "/compressedDepth", "16UC1; compressedDepth png", pixels, bytes(12))
    messages = [encoding.text_message(topic, 0, text) for topic, text in texts.items()]
    messages += [image, replace(COLOUR_IMAGE, topic=f"{colour}/image/data")]
    files = [forms.write_sqlite(messages, tmp_path / f"20240101_{time}.db3") for time in (120000, 130000)]
    assert recordings_in([tmp_path]) == files
    assert_aligned(open_recording(files[0]))
