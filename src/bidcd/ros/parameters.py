"""A settings class as a node's typed and described ROS parameters."""

from collections.abc import Collection
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor
from rclpy.node import Node

from bidcd.config.parameter_values import AnySettings, ParameterSchema, from_parameters, schemas_of, to_parameters
from bidcd.errors import BidcdError


def declare_settings(node: Node, model: type[AnySettings], writable: Collection[str] = ()) -> AnySettings:
    """Declare a parameter for each field, and return the values that the node was started with."""
    schemas = schemas_of(model)
    given = {name: _given_value(node, name, schema) for name, schema in schemas.items()}
    settings = from_parameters(model, given, "Parameters")
    for name, value in to_parameters(settings).items():
        descriptor = _descriptor(schemas[name], read_only=name not in writable)
        node.declare_parameter(name, value, descriptor, ignore_override=True)
    return settings


def _given_value(node: Node, name: str, schema: ParameterSchema) -> Any:
    """Read a value in whatever type it has. ROS itself would refuse `speed:=1` for lacking a decimal point."""
    value = node.declare_parameter(name, schema.default, ParameterDescriptor(dynamic_typing=True)).value
    node.undeclare_parameter(name)
    if schema.type is str and not isinstance(value, str):
        raise BidcdError(f"The parameter {name} is text, but ROS read it as {value!r}. Put it in quotes.")
    return value


def _descriptor(schema: ParameterSchema, *, read_only: bool) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=schema.description, additional_constraints=schema.constraints, read_only=read_only
    )
    if schema.type is float and schema.limits:
        lowest, highest = schema.limits
        descriptor.floating_point_range = [FloatingPointRange(from_value=lowest, to_value=highest)]
    return descriptor
