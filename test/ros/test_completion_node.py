import os
from collections import defaultdict
from unittest.mock import Mock

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from known_scene import CAMERA, orbit
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from bidcd.completion import Completer
from bidcd.completion.live import Parameters
from bidcd.geometry.aligned_depth import to_depth_imager_z
from bidcd.geometry.depth_correction import DepthCorrection
from bidcd.messages import encoding, topics
from bidcd.messages.decoding import decode_depth, stamp_ns
from bidcd.ros import completion_stream, qos
from bidcd.ros.completion_stream import CompletionStream
from bidcd.sim.d415 import COLOUR_FROM_DEPTH
from bidcd.sim.driver import driver_links

NAMES = topics.CameraTopics.of("wrist")
EYE = topics.optical_frame("wrist")
OUTPUTS = {"camera_info": CameraInfo, "points": PointCloud2} | dict.fromkeys(
    ("image_raw", "confidence", "mask", "image_mm"), Image
)
(FRAME,) = orbit(1)
FRAME.depth[190:215, 40:70] = FRAME.depth[:90, 230:] = 0
FRAME.rgb[:90, 240:] = 20


class Camera:
    """Publishes FRAME five times a second, and keeps what the node makes of it."""

    def __init__(self, probe, profile, colour, depth):
        self.probe, self.colour, self.depth = probe, colour, depth
        self.frames, self.statuses = defaultdict(dict), []
        kinds = {NAMES.colour: Image, NAMES.depth: Image, NAMES.depth_info: CameraInfo}
        self.publishers = [probe.create_publisher(kind, topic, profile) for topic, kind in kinds.items()]
        for name, kind in OUTPUTS.items():
            topic = f"{NAMES.namespace}/completed/{name}"
            probe.create_subscription(kind, topic, lambda m, name=name: self.frames[stamp_ns(m)].update({name: m}), 10)
        probe.create_subscription(DiagnosticArray, "/diagnostics", lambda m: self.statuses.extend(m.status), 10)
        self.timer = probe.create_timer(0.2, self.publish)

    def publish(self):
        header = "", EYE, self.probe.get_clock().now().nanoseconds
        images = [encoding.image_message(*header, *image) for image in (self.colour, self.depth)]
        for publisher, message in zip(self.publishers, [*images, encoding.info_message(*header, CAMERA)], strict=True):
            publisher.publish(message.cdr)

    def whole_frames(self):
        return [messages for messages in list(self.frames.values()) if len(messages) == len(OUTPUTS)]


@pytest.fixture
def serving_install(tmp_path, monkeypatch):
    """Hides from new processes what requirements-serving.txt leaves out."""
    for name in "apsw", "assimp_py", "flask", "jinja2", "mcap", "reportlab", "scipy", "torch", "zstandard":
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError('hidden', name='{name}')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


def pixels(image, dtype):
    return np.frombuffer(image.data, dtype).reshape(image.height, image.width)


def test_streaming_from_a_reliable_camera(probe, start_node, wait_for):
    millimetres = np.rint(1000 * FRAME.depth).astype(np.uint16)
    camera = Camera(probe, qos.reliable(), (FRAME.rgb, "rgb8"), (millimetres[:100], "16UC1"))
    node = start_node("completion", "-r", f"__ns:={NAMES.namespace}")
    wait_for(lambda: any("aligned to colour" in status.message for status in camera.statuses))
    assert not camera.frames
    camera.depth = millimetres, "16UC1"

    messages = wait_for(camera.whole_frames)[0]
    expected = Completer()(FRAME.rgb, millimetres, CAMERA)
    depth = pixels(messages["image_raw"], np.float32)
    assert 0 < np.isnan(depth).mean() < 0.3
    np.testing.assert_allclose(depth, expected.trusted(), atol=1e-6)
    np.testing.assert_allclose(pixels(messages["confidence"], np.float32), expected.confidence, atol=1e-4)
    np.testing.assert_allclose(decode_depth(messages["image_mm"]), np.nan_to_num(depth), atol=5.1e-4)
    assert np.array_equal(pixels(messages["mask"], np.uint8), expected.source * np.isfinite(depth))
    cloud = np.frombuffer(messages["points"].data, np.float32).reshape(*depth.shape, 4)
    np.testing.assert_allclose(cloud[..., :3], CAMERA.unproject(depth))
    assert np.array_equal(cloud.view(np.uint8)[..., 14:11:-1], FRAME.rgb)
    assert np.array_equal(messages["camera_info"].k, CAMERA.matrix.ravel())
    assert {message.header.frame_id for message in messages.values()} == {EYE}

    values = wait_for(lambda: (got := {v.key: v.value for v in camera.statuses[-1].values}).get("latency_ms") and got)
    assert min(int(values["malformed"]), int(values["completed"])) > 0
    assert {"rate_hz", "dropped"} < set(values)
    assert values["converts_z"] == "False"
    assert node.interrupt() == 0


def test_a_managed_node_works_only_while_active_and_takes_a_new_threshold(probe, start_node, wait_for):
    camera = Camera(probe, qos.reliable(), (FRAME.rgb, "rgb8"), (FRAME.depth, "32FC1"))
    node = start_node("completion", "-r", f"__ns:={NAMES.namespace}", autostart=False, model="x", min_confidence=0)

    def call(kind, service, **fields):
        client = probe.create_client(kind, f"{NAMES.namespace}/{service}")
        wait_for(client.service_is_ready)
        return wait_for(client.call_async(kind.Request(**fields)).result)

    def change(transition):
        return call(ChangeState, "completion/change_state", transition=Transition(id=transition)).success

    def set_to(name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return call(SetParameters, "completion/set_parameters", parameters=parameters).results[0].successful

    def untrusted_share():
        return np.isnan(pixels(wait_for(camera.whole_frames)[-1]["image_raw"], np.float32)).mean()

    (threshold,) = call(DescribeParameters, "completion/describe_parameters", names=["min_confidence"]).descriptors
    assert (threshold.type, threshold.floating_point_range[0].to_value) == (Parameter.Type.DOUBLE.value, 1)
    assert "NaN" in threshold.description
    assert not change(Transition.TRANSITION_ACTIVATE)
    assert not change(Transition.TRANSITION_CONFIGURE)
    assert set_to("model", "nlspn-fast")
    assert change(Transition.TRANSITION_CONFIGURE)
    assert not call(Trigger, "completed/trigger").success
    assert probe.count_subscribers(NAMES.depth) == 0

    assert change(Transition.TRANSITION_ACTIVATE)
    assert untrusted_share() == 0
    assert not any([set_to("model", "nlspn"), set_to("min_confidence", 2.0), set_to("stream", "yes")])
    assert set_to("min_confidence", 0.99)
    wait_for(lambda: untrusted_share() > 0.01)

    assert change(Transition.TRANSITION_DEACTIVATE)
    wait_for(lambda: not probe.count_subscribers(NAMES.depth))
    camera.frames.clear()
    assert change(Transition.TRANSITION_ACTIVATE)
    assert untrusted_share() > 0.01
    assert node.interrupt() == 0


def test_triggers_with_a_best_effort_camera_and_a_depth_correction(
    probe, start_node, wait_for, tmp_path, serving_install
):
    mount = "{parent: flange, xyz: [0, 0, 0], rpy_deg: [0, 0, 0]}"
    terms = "{scale: 1.02, offset: 0.02, tilt: [0.05, -0.02], curvature: [0.01, 0, -0.01]}"
    (tmp_path / "cell.yaml").write_text(f"cameras: {{wrist: {{mount: {mount}, depth_correction: {terms}}}}}")
    reading = DepthCorrection(1.02, 0.02, (0.05, -0.02), (0.01, 0, -0.01)).distort(FRAME.depth, CAMERA)
    metres = np.where(reading > 0, to_depth_imager_z(reading, CAMERA, COLOUR_FROM_DEPTH), np.float32("nan"))
    static = probe.create_publisher(TFMessage, f"/camera{topics.TF_STATIC}", qos.latched())
    loop = [("left", "right", np.eye(4)), ("right", "left", np.eye(4))]  # of some other node
    static.publish(encoding.tf_message(topics.TF_STATIC, 0, [*loop, *driver_links("wrist")]).cdr)
    camera = Camera(probe, qos.best_effort(), (FRAME.rgb[..., ::-1], "bgr8"), (metres, "32FC1"))
    start_node("completion", "-r", f"__ns:={NAMES.namespace}", stream="false", cell=tmp_path / "cell.yaml")
    trigger = probe.create_client(Trigger, f"{NAMES.namespace}/completed/trigger")
    wait_for(lambda: trigger.service_is_ready() and any(status.level == b"\0" for status in camera.statuses))
    wait_for(lambda: ("converts_z", "True") in [(entry.key, entry.value) for entry in camera.statuses[-1].values])
    assert not camera.frames

    asked_ns = probe.get_clock().now().nanoseconds
    answer = wait_for(trigger.call_async(Trigger.Request()).result)
    assert answer.success, answer.message
    depth = wait_for(camera.whole_frames)[0]["image_raw"]
    assert list(camera.frames) == [int(answer.message.replace(".", ""))]
    assert stamp_ns(depth) >= asked_ns
    is_measured = pixels(camera.whole_frames()[0]["mask"], np.uint8) == 1
    assert is_measured.mean() > 0.6
    np.testing.assert_allclose(pixels(depth, np.float32)[is_measured], FRAME.depth[is_measured], atol=1e-5)


def test_bad_parameters_stop_the_node(start_node):
    parameters = {"min_confidence": {"min_confidence": 90}, "x does": {"model": "x"}, "in quotes": {"cell": "007"}}
    nodes = {message: start_node("completion", **parameter) for message, parameter in parameters.items()}
    for message, node in nodes.items():
        assert node.wait(120) == 1
        assert message in node.log
        assert "Traceback" not in node.log


def test_a_camera_that_never_arrives_is_named_in_the_log_once(monkeypatch):
    node = Mock()
    node.create_subscription.side_effect = lambda kind, topic, *_, **__: Mock(topic_name=f"/camera/typo/{topic}")
    stream = CompletionStream(node, Mock(), Mock(), Parameters())
    try:
        stream.health()
        node.get_logger().warning.assert_not_called()
        monkeypatch.setattr(completion_stream, "WINDOW_S", 0)
        stream.health()
        stream.health()
    finally:
        stream.close()
    (warning,) = node.get_logger().warning.call_args_list
    assert "/camera/typo/aligned_depth_to_color/image_raw" in warning.args[0]
    assert "align_depth.enable:=true" in warning.args[0]
