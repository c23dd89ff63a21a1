"""For launch files. On its own, `ros2 launch` ignores a misspelt argument, and exits with 0 when a node crashes."""

import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from launch.actions import Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from bidcd.errors import BidcdError
from bidcd.ros.environment import TIED_TO_PARENT
from launch import LaunchContext


def supervised(*, one_shot: bool = False, **arguments: Any) -> Node:
    """A Node whose exit ends the launch, with status 1 if it failed. A `one_shot` node may succeed without that."""

    def on_exit(event: ProcessExited, context: LaunchContext) -> list[Shutdown]:
        # While all are being stopped, other packages' nodes end with all kinds of status.
        if context.is_shutdown and not (arguments.get("package") == "bidcd" and event.returncode == 1):
            return []
        if event.returncode:
            raise BidcdError(f"{event.process_name} failed, with status {event.returncode}. Its message is above.")
        return [] if one_shot else [Shutdown(reason=f"{event.process_name} has ended")]

    tied = {"prefix": " ".join(TIED_TO_PARENT), "exec_name": arguments["executable"]}
    return Node(**{"output": "screen", "sigterm_timeout": "15"} | tied | arguments, on_exit=on_exit)


def reject_unknown_arguments(context: LaunchContext, known: Collection[str]) -> None:
    """Call it from an OpaqueFunction. Where another launch file includes ours, the command line is that file's."""
    if not any(word.endswith(Path(context.locals.current_launch_file_path).name) for word in sys.argv):
        return
    given = (argument.partition(":=")[0] for argument in context.argv)
    if unknown := [name for name in given if name not in known and not name.startswith("launch-prefix")]:
        raise BidcdError(f"Unknown launch argument {', '.join(unknown)}. The arguments are: {', '.join(known)}.")


def as_text(values: Mapping[str, str]) -> dict[str, ParameterValue]:
    """Parameters that stay text. Otherwise they are read as YAML, and a folder named `no` becomes False."""
    return {name: ParameterValue(value, value_type=str) for name, value in values.items()}
