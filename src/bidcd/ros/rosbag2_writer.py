"""Writing a bag's files with rosbag2 itself."""

from collections.abc import Sequence
from pathlib import Path

import rosbag2_py
from rosbag2_py._storage import QoS, rmw_qos_liveliness_policy_t

from bidcd.bags.writer import LATCHED_TOPICS
from bidcd.errors import BidcdError
from bidcd.messages.encoding import Message

MCAP_OPTIONS = Path(__file__).with_name("mcap.json")  # turns on the checksums that zstd_fast leaves out


def write_with_rosbag2(folder: Path, messages: Sequence[Message]) -> None:
    writer = rosbag2_py.SequentialWriter()
    # With no cache, nothing can be dropped.
    options = rosbag2_py.StorageOptions(
        str(folder), "mcap", max_cache_size=0, storage_preset_profile="zstd_fast", storage_config_uri=str(MCAP_OPTIONS)
    )
    try:
        writer.open(options, rosbag2_py.ConverterOptions("cdr", "cdr"))
        for number, (topic, type_name) in enumerate({message.topic: message.type for message in messages}.items()):
            writer.create_topic(rosbag2_py.TopicMetadata(number, topic, type_name, "cdr", [_qos(topic)]))
        for message in messages:
            writer.write(message.topic, message.cdr, message.stamp_ns)
        writer.close()
    except RuntimeError as error:
        raise BidcdError(f"rosbag2 could not write {folder}: {error}") from None


def _qos(topic: str) -> QoS:
    """Exactly the other writer's: rosbags silently skips a file whose profile differs from the bag's."""
    offered = QoS(10).liveliness(rmw_qos_liveliness_policy_t.RMW_QOS_POLICY_LIVELINESS_AUTOMATIC)
    return offered.transient_local() if topic in LATCHED_TOPICS else offered
