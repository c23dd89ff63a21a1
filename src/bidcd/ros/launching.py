"""For launch files. On its own, `ros2 launch` ignores a misspelt argument, and exits with 0 when a node crashes."""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from bidcd.config.parameter_values import from_parameters, schemas_of, to_parameters
from bidcd.config.params_file import read_params_file
from bidcd.config.settings import Settings
from bidcd.errors import BidcdError
from bidcd.ros.environment import TIED_TO_PARENT
from launch import LaunchContext, LaunchDescription

Graph = TypeVar("Graph", bound=Settings)
Options = TypeVar("Options", bound=Settings)

PARAMS_FILE = "params_file"


def launch_description(
    graph_model: type[Graph],
    options_model: type[Options],
    node_names: Sequence[str],
    actions: Callable[[Graph, Options], list[Any]],
) -> LaunchDescription:
    """Describe a launch with an argument for each field of both models, and a params file that may give any but the
    namespace. `node_names`, within that namespace, are the nodes that the file's sections may name."""
    schemas = {**schemas_of(options_model), **schemas_of(graph_model)}
    descriptions = {name: schema.help for name, schema in schemas.items()}
    descriptions[PARAMS_FILE] = "A ROS params file with any of these. A launch argument wins over it."

    def checked_actions(context: LaunchContext) -> list[Any]:
        _reject_unknown_arguments(context, descriptions)
        given = {name: value for name in schemas if (value := context.launch_configurations[name])}
        source = "Launch arguments"
        pushed = context.launch_configurations.get("ros_namespace", "")
        namespace = given["namespace"] = _within(pushed, given.get("namespace", schemas["namespace"].default))
        if path := context.launch_configurations[PARAMS_FILE]:
            from_file = read_params_file(Path(path), [_joined(namespace, name) for name in node_names])
            if "namespace" in from_file:
                raise BidcdError(f"{path} cannot give the namespace. Make it a launch argument.")
            given, source = from_file | given, f"{source} and {path}"
        graph_values = {name: given.pop(name) for name in graph_model.model_fields if name in given}
        return actions(graph_model.checked(graph_values, source), from_parameters(options_model, given, source))

    arguments = [DeclareLaunchArgument(name, default_value="", description=text) for name, text in descriptions.items()]
    return LaunchDescription([*arguments, OpaqueFunction(function=checked_actions)])


def unsupervised(**arguments: Any) -> Node:
    """Make a Node that ends with the launch, but whose own exit or crash leaves the launch running."""
    defaults = {
        "output": "screen",
        "sigterm_timeout": "15",
        "prefix": " ".join(TIED_TO_PARENT),
        "exec_name": arguments["executable"],  # or the log would call it by its prefix
    }
    return Node(**defaults | arguments)


def supervised(*, one_shot: bool = False, **arguments: Any) -> Node:
    """Make a Node whose exit ends the launch, with status 1 if it failed. A `one_shot` node may end with success."""

    def on_exit(event: ProcessExited, context: LaunchContext) -> list[Shutdown]:
        # While all are being stopped, other packages' nodes end with all kinds of status.
        if context.is_shutdown and not (arguments.get("package") == "bidcd" and event.returncode == 1):
            return []
        if event.returncode:
            raise BidcdError(f"{event.process_name} failed, with status {event.returncode}. Its message is above.")
        return [] if one_shot else [Shutdown(reason=f"{event.process_name} has ended")]

    return unsupervised(**arguments, on_exit=on_exit)


def node_parameters(settings: Settings) -> dict[str, Any]:
    return typed(to_parameters(settings))


def typed(values: Mapping[str, Any]) -> dict[str, Any]:
    """Parameters that keep their types. Otherwise text is read as YAML, and a folder named `no` becomes False."""
    return {name: ParameterValue(value, value_type=type(value)) for name, value in values.items()}


def _within(pushed: str, namespace: str) -> str:
    """Resolve a namespace in the one that an including launch file pushed. Many push it and pass it on as well."""
    if namespace.startswith("/"):
        return namespace
    return pushed if pushed.endswith(f"/{namespace}") else _joined(pushed, namespace)


def _joined(namespace: str, name: str) -> str:
    return "/" + f"{namespace.strip('/')}/{name}".strip("/")


def _reject_unknown_arguments(context: LaunchContext, known: Collection[str]) -> None:
    """Where another launch file includes ours, the command line is that file's."""
    if not any(word.endswith(Path(context.locals.current_launch_file_path).name) for word in sys.argv):
        return
    given = (argument.partition(":=")[0] for argument in context.argv)
    if unknown := [name for name in given if name not in known and not name.startswith("launch-prefix")]:
        raise BidcdError(f"Unknown launch argument {', '.join(unknown)}. The arguments are: {', '.join(known)}.")
