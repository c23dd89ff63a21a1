"""Where on a ROS network a launch puts its nodes, and which clock they follow."""

from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from bidcd.config.settings import Settings


def _absolute(namespace: str) -> str:
    """Spell a namespace so that an absolute name can be appended to it. The root is then empty."""
    return f"/{namespace.strip('/')}".rstrip("/")


Namespace = Annotated[str, StringConstraints(pattern=r"^/?([A-Za-z_][A-Za-z0-9_]*/?)*$"), AfterValidator(_absolute)]


class ClockOptions(Settings):
    use_sim_time: bool = Field(False, description="Follow /clock, as from `ros2 bag play --clock`.")


class GraphOptions(ClockOptions):
    namespace: Namespace = Field("", description="Of the whole cell: its arm, its cameras, its tf and these nodes.")
    shared_tf: bool = Field(False, description="Use /tf in spite of a namespace, as the arm's driver does.")

    @property
    def has_own_tf(self) -> bool:
        """With tf topics of its own, a cell's frames may have the same names as another's."""
        return bool(self.namespace) and not self.shared_tf
