"""Simulated D415s that follow tf, on the driver's topics and frames. They stream only while the arm rests, as an
image takes far longer to render than to take."""

import json
from pathlib import Path

import numpy as np
from rcl_interfaces.msg import SetParametersResult
from rcl_interfaces.srv import SetParameters
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from bidcd.capture.live_transforms import LiveTransforms
from bidcd.capture.obstacles import Workcell
from bidcd.capture.scene_bags import SceneBag
from bidcd.capture.waiting import NotReadyError
from bidcd.config.collection import load_collecting_cell
from bidcd.geometry.arrays import Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import rigid
from bidcd.messages import encoding, topics
from bidcd.ros import qos
from bidcd.ros.collection_node import MESSAGE_TYPES, OPEN_SCENE, SIMULATION, CollectionNode, listen_to_tf
from bidcd.ros.diagnostics import Diagnostics, Health, Level
from bidcd.ros.running import run_node
from bidcd.sim.driver import driver_links, driver_messages
from bidcd.workflows.collected import World

RATE = 6.0  # a D415's slowest


class SimCamerasNode(CollectionNode):
    def __init__(self) -> None:
        super().__init__("sim_cameras")
        options, recording, self._workcell = self.options, self.cell.recording, Workcell.of(self.cell)
        self._world = World(
            cell=load_collecting_cell(options.true_cell or options.cell),
            seed=options.seed,
            width=recording.width,
            height=recording.height,
            layout=options.layout,
            depth_error=options.depth_error,
            depth_scale_error=options.depth_scale_error,
        )
        self._rng, self._tf = np.random.default_rng(options.seed), LiveTransforms()
        self._pose, self._stamp_ns, self._ticks = rigid(), 0, 0
        self._bursts: list[list[Frame]] = []
        self._images = {
            topic: self.create_publisher(MESSAGE_TYPES[kind], self.network.name_of(topic), qos.reliable(4))
            for names in map(topics.CameraTopics.of, self._world.cell.cameras)
            for topic, kind in (names.types | {names.unaligned_depth_info: topics.INFO_TYPE}).items()
        }
        for name in self._world.cell.cameras:
            driver = self.network.name_of(topics.CameraTopics.of(name).namespace)
            self.create_service(SetParameters, f"{driver}/set_parameters", _accept)
        links = [link for name in self._world.cell.cameras for link in driver_links(name)]
        static = self.create_publisher(TFMessage, topics.TF_STATIC, qos.latched())
        static.publish(encoding.tf_message(topics.TF_STATIC, self.network.now_ns(), links).cdr)
        self._announcer, self._number = self.create_publisher(String, SIMULATION, qos.latched()), -1
        self._set_up(0)
        self.create_subscription(String, OPEN_SCENE, self._on_scene, qos.latched())
        listen_to_tf(self, self._tf)
        self.create_timer(1 / RATE, self._tick)
        self._health = Health(Level.WARN, "Waiting for tf")
        Diagnostics(self, lambda: self._health)

    def _on_scene(self, path: String) -> None:
        self._set_up(SceneBag(Path(path.data)).number)

    def _set_up(self, number: int) -> None:
        if number != self._number:
            self._number, self._live, self._bursts = number, self._world.scene(number), []
            self._announcer.publish(String(data=json.dumps({"world": self._world.to_values(), "scene": number})))

    def _tick(self) -> None:
        try:
            pose, stamp_ns = self._tf.newest(self._workcell.base_frame, self._workcell.robot.flange)
        except NotReadyError as error:
            self._health = Health(Level.WARN, str(error))
            return
        if stamp_ns > self._stamp_ns:
            self._health = Health(Level.OK, "Following tf", {"scene": self._number})
            self._follow(pose, stamp_ns)
            self._pose, self._stamp_ns = pose, stamp_ns

    def _follow(self, pose: Transform, stamp_ns: int) -> None:
        if not np.allclose(pose, self._pose, rtol=0, atol=1e-7):
            self._bursts = []
        elif not self._bursts:
            self._bursts = list(self._live.shoot(pose, self.cell.recording.burst, self._rng))
        else:
            self._ticks += 1
            for burst in self._bursts:
                for message in driver_messages(burst[self._ticks % len(burst)], stamp_ns):
                    self._images[message.topic].publish(message.cdr)


def _accept(request: SetParameters.Request, response: SetParameters.Response) -> SetParameters.Response:
    """Stands in for the driver's parameters. They do not change the images."""
    response.results = [SetParametersResult(successful=True) for _ in request.parameters]
    return response


def main() -> None:
    run_node(SimCamerasNode)


if __name__ == "__main__":
    main()
