"""The arm's latest joint states, as its driver reports them. One thread adds them while another reads."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from bidcd.capture.feeds import TopicFeed
from bidcd.capture.network import DEFAULT_NETWORK, CellNetwork
from bidcd.capture.waiting import NotReadyError
from bidcd.geometry.arrays import Array
from bidcd.messages import topics
from bidcd.messages.encoding import Message

STILL = 3e-4  # radians, or 0.2 mm at arm's length
SAME_REST = 2 * STILL  # the most that two readings of one rest can differ
IS_DRIVER_RUNNING = "Is the arm's driver running?"


class ArmFeed:
    """Follows these joints, or all that the drivers name.

    `sources` are the topics that drivers publish on. If /joint_states is not one of them, it is a copy that gets
    fresh stamps whether the drivers live or not. tf is made from that copy, so it must agree with them.
    """

    def __init__(self, joints: Collection[str] = (), network: CellNetwork = DEFAULT_NETWORK) -> None:
        self._joints, self._network = joints, network
        self.topic = network.name_of(topics.JOINT_STATES)
        self.sources: Collection[str] = (self.topic,)
        self.still_since_ns = 0
        # Publishers may share a topic, and a live gripper must not vouch for a dead arm.
        self._by_publisher: dict[tuple[str, frozenset[str]], TopicFeed] = {}
        self._by_joint: dict[str, TopicFeed] = {}
        self._positions: dict[str, float] = {}
        self._anchors: dict[str, float] = {}
        self._miscopied: list[str] = []

    def add(self, cdr: bytes, topic: str | None = None) -> None:
        topic = topic or self.topic
        state = Message(topic, topics.JOINTS_TYPE, 0, cdr).decoded()
        named = zip(state.name, state.position.tolist(), strict=False)
        positions = {name: angle for name, angle in named if not self._joints or name in self._joints}
        if positions and topic in self.sources:
            self._add_reading(topic, positions, cdr)
        elif topic == self.topic:
            self._compare_copy(positions)

    @property
    def streams(self) -> list[TopicFeed]:
        """One for each publisher of the joints that count."""
        return list(dict.fromkeys(self._by_joint.values()))

    @property
    def messages(self) -> list[Message]:
        """The latest of each publisher, on the topic that a bag stores them under."""
        return [replace(stream.messages[-1], topic=topics.JOINT_STATES) for stream in self.streams]

    def positions(self, after_ns: int = 0) -> Array:
        """Return the joint angles, which must come from messages stamped after `after_ns`."""
        self._check_complete()
        for stream in self.streams:
            stream.check()
            if stream.messages[-1].stamp_ns <= after_ns:
                raise NotReadyError(f"The stamps on {stream.topic} have stopped advancing.")
        positions = self._positions
        return np.array([positions[joint] for joint in self._joints or sorted(positions)])

    def rested_ns(self, settle: float) -> int:
        """Return the time at which the arm, in tf too, had been still for `settle` seconds. It must be still now."""
        self.positions()
        rested_ns = self.still_since_ns + round(settle * 1e9)
        if all(stream.messages[-1].stamp_ns >= rested_ns for stream in self.streams):
            return rested_ns
        if miscopied := self._miscopied:
            raise NotReadyError(
                f"{self.topic} does not put {miscopied[0]} where the driver does, so tf is wrong. "
                "If the arm is at rest, restart joint_state_publisher."
            )
        raise NotReadyError(f"The arm did not come to rest: its joints keep moving by over {STILL} rad.")

    def _add_reading(self, topic: str, positions: dict[str, float], cdr: bytes) -> None:
        self._positions = self._positions | positions
        if not all(abs(angle - self._anchors.get(name, np.inf)) <= STILL for name, angle in positions.items()):
            self._anchors, self.still_since_ns = self._positions, self._network.now_ns()
        publisher = topic, frozenset(positions)
        stream = self._by_publisher.setdefault(publisher, TopicFeed(topic, topics.JOINTS_TYPE, self._network))
        stream.add(cdr)
        self._by_joint = self._by_joint | dict.fromkeys(positions, stream)

    def _compare_copy(self, copied: dict[str, float]) -> None:
        shared = sorted(copied.keys() & self._positions.keys())
        self._miscopied = [name for name in shared if abs(copied[name] - self._positions[name]) > SAME_REST]
        if self._miscopied:
            self.still_since_ns = self._network.now_ns()

    def _check_complete(self) -> None:
        if not (sources := self.sources):
            raise NotReadyError(
                f"{self.topic} has no publisher, or only a joint_state_publisher that reads no driver. "
                f"{IS_DRIVER_RUNNING}"
            )
        if missing := [joint for joint in self._joints if joint not in self._by_joint]:
            raise NotReadyError(f"Nothing on {' or '.join(sources)} names {missing[0]}. {IS_DRIVER_RUNNING}")
        heard = {stream.topic for stream in self.streams}
        if not self._joints and (unheard := [topic for topic in sources if topic not in heard]):
            raise NotReadyError(f"Nothing has arrived on {unheard[0]}. {IS_DRIVER_RUNNING}")
