"""Where a cell's topics are on a ROS network, and which clock stamps them."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from bidcd.config.graph import GraphOptions
from bidcd.messages import topics

NO_CLOCK = "use_sim_time is set, but nothing has arrived on /clock. Play the bag with --clock."


@dataclass(frozen=True)
class CellNetwork:
    namespace: str = ""  # such as "/cell_a"
    sim_clock: Callable[[], int] | None = None  # nanoseconds on /clock, from a replayed bag or another simulator

    def name_of(self, name: str) -> str:
        """Put an absolute topic or service name, such as /joint_states, into the cell's namespace."""
        return self.namespace + name

    def now_ns(self) -> int:
        return self.sim_clock() if self.sim_clock else time.time_ns()


# A cell that has the network to itself, and runs on the computer's clock.
DEFAULT_NETWORK = CellNetwork()


def tf_remappings(graph: GraphOptions) -> list[tuple[str, str]]:
    """Return the ROS remappings that move tf into the cell's namespace, if it has tf of its own."""
    if not graph.has_own_tf:
        return []
    return [(topic, graph.namespace + topic) for topic in (topics.TF, topics.TF_STATIC)]
