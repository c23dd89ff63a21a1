"""The latest messages of a topic, and of a camera. One thread adds them while another reads."""

from collections import deque
from dataclasses import replace
from itertools import pairwise

from bidcd.bags.exposures import MAX_BURST_GAP_NS
from bidcd.capture.network import NO_CLOCK, CellNetwork
from bidcd.capture.waiting import NotReadyError
from bidcd.config.recording import RecordingSettings
from bidcd.errors import BidcdError
from bidcd.messages import decoding, topics
from bidcd.messages.encoding import Message
from bidcd.messages.matching import MAX_LIVE_GAP_NS, match_stamps

# A clock that runs ahead would pass off what was seen in motion as seen at rest.
MAX_LEAD = 0.05
MAX_SIM_LEAD = 0.2  # /clock comes in steps, and may wait its turn behind the images
MAX_LAG = 1.0
SILENCE = 1.0


class TopicFeed:
    """One topic. Messages stay serialised, as they will be stored."""

    def __init__(self, topic: str, type_name: str, network: CellNetwork, kept: int = 1) -> None:
        """`topic` is the live name. Messages are stored without the cell's namespace, so all bags look alike."""
        self.topic, self.type, self._network = topic, type_name, network
        self._stored_topic = topic.removeprefix(network.namespace)
        self.messages: deque[Message] = deque(maxlen=kept)
        self._arrivals: deque[tuple[int, int]] = deque(maxlen=20)

    def add(self, cdr: bytes) -> None:
        arrived_ns, message = self._network.now_ns(), Message(self._stored_topic, self.type, 0, cdr)
        stamp_ns = decoding.stamp_ns(message.decoded())
        if self._arrivals and arrived_ns < self._arrivals[-1][0]:  # a replay has started again
            self._arrivals.clear()
            self.messages = deque([replace(message, stamp_ns=stamp_ns)], self.messages.maxlen)
        else:
            self.messages.append(replace(message, stamp_ns=stamp_ns))
        self._arrivals.append((arrived_ns, stamp_ns))

    @property
    def rate(self) -> float:
        arrivals = list(self._arrivals)
        span_ns = self._network.now_ns() - arrivals[0][0] if arrivals else 0
        return 1e9 * (len(arrivals) - 1) / span_ns if span_ns > 0 else 0.0

    def check(self) -> None:
        """Raise NotReadyError unless messages are arriving, with stamps from our clock."""
        if not (now_ns := self._network.now_ns()):
            raise NotReadyError(NO_CLOCK)
        if not (arrivals := list(self._arrivals)):
            raise NotReadyError(f"Nothing has arrived on {self.topic}.")
        if (age := (now_ns - arrivals[-1][0]) / 1e9) > SILENCE:
            raise NotReadyError(f"{self.topic} has been silent for {age:.0f} s.")
        lag = min(arrived_ns - stamp_ns for arrived_ns, stamp_ns in arrivals) / 1e9
        offset = f"Stamps on {self.topic} are {abs(lag):.2f} s {'behind' if lag > 0 else 'ahead of'}"
        if self._network.sim_clock:
            if not -MAX_SIM_LEAD <= lag <= MAX_LAG:
                raise NotReadyError(f"{offset} /clock. Does their publisher have use_sim_time too?")
        elif not -MAX_LEAD <= lag <= MAX_LAG:
            raise NotReadyError(
                f"{offset} this computer's clock. Synchronise the computers with chrony, and leave the camera's "
                "global_time_enabled on. For a replayed bag, add use_sim_time:=true."
            )


class CameraFeed:
    def __init__(self, name: str, settings: RecordingSettings, network: CellNetwork) -> None:
        self.name, self._settings = name, settings
        names = topics.CameraTopics.of(name)
        kept = settings.burst + 6
        stored = [TopicFeed(network.name_of(topic), kind, network, kept) for topic, kind in names.types.items()]
        self.colour, self.depth, self.colour_info, self.depth_info = stored
        # Aligned depth has the colour image's size, whatever the depth sensor measures at. A replay may lack this.
        unaligned_info = TopicFeed(network.name_of(names.unaligned_depth_info), topics.INFO_TYPE, network)
        self._sensor_infos = [] if network.sim_clock else [unaligned_info]
        self.streams = [*stored, *self._sensor_infos]

    def burst_after(self, stamp_ns: int) -> list[Message]:
        """Return both camera infos, then pairs of colour and depth images, all stamped after `stamp_ns`."""
        try:
            for stream in self.streams:
                stream.check()
        except NotReadyError as error:
            raise NotReadyError(f"Camera {self.name}: {error}") from None
        colours, depths = (
            {message.stamp_ns: message for message in list(stream.messages) if message.stamp_ns > stamp_ns}
            for stream in (self.colour, self.depth)
        )
        wanted = self._settings.burst
        pairs = match_stamps([colours, depths], MAX_LIVE_GAP_NS)[-wanted:]
        # Images farther apart would be read back as separate frames.
        if len(pairs) < wanted or any(later[1] - earlier[1] > MAX_BURST_GAP_NS for earlier, later in pairwise(pairs)):
            raise NotReadyError(
                f"Camera {self.name} gave no run of {wanted} colour and depth images with matching stamps. "
                "Is it on USB 3, with enable_sync on?"
            )
        infos = [replace(stream.messages[-1], stamp_ns=pairs[0][1]) for stream in (self.colour_info, self.depth_info)]
        burst = [*infos, *(image for colour, depth in pairs for image in (colours[colour], depths[depth]))]
        for message in burst[:4]:
            self._check_size(message)
            self._check_frame(message)
        for stream in self._sensor_infos:
            self._check_size(stream.messages[-1])
        return burst

    def _check_size(self, message: Message) -> None:
        content, wanted = message.decoded(), self._settings
        if (content.width, content.height) != (wanted.width, wanted.height):
            raise BidcdError(
                f"Camera {self.name} streams {content.width}×{content.height}, not {wanted.width}×{wanted.height}, "
                f"on {message.topic}. Each sensor falls back like this on USB 2, or when it lacks that width and fps. "
                "Use a USB 3 port and cable, and a mode that `rs-enumerate-devices` lists for both sensors."
            )

    def _check_frame(self, message: Message) -> None:
        content, frame = message.decoded(), topics.optical_frame(self.name)
        if decoding.frame_name(content.header.frame_id) != frame:
            raise BidcdError(
                f"{message.topic} is in the frame {content.header.frame_id}, not {frame}. "
                f"Give its driver camera_name:={self.name}."
            )
