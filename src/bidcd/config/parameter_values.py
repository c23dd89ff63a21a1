"""Settings as ROS parameters. Those have one type each and no null, so 0 or "" stands for a setting left unset."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from bidcd.config.settings import Settings

AnySettings = TypeVar("AnySettings", bound=Settings)

TYPES: dict[str, type] = {"boolean": bool, "integer": int, "number": float, "string": str}
CONSTRAINTS = {"enum": "one of", "minimum": "at least", "exclusiveMinimum": "over", "maximum": "at most"}


@dataclass(frozen=True)
class ParameterSchema:
    type: type
    default: Any
    description: str
    constraints: str
    limits: tuple[float, float] | None  # where any value between them will do

    @property
    def help(self) -> str:
        """The description, with the default unless that stands for an unset value."""
        if self.type is bool:
            return f"{self.description} Default: {str(self.default).lower()}."
        return f"{self.description} Default: {self.default}." if self.default else self.description

    def is_default(self, value: Any) -> bool:
        """Whether a value is the default. It may be text, as a launch argument is."""
        if self.type is str:
            return bool(value == self.default)
        spellings = {str(self.default).lower(), f"{self.default:g}"}
        return str(value).lower() in spellings


@cache
def schemas_of(model: type[Settings]) -> Mapping[str, ParameterSchema]:
    """Describe each field as a parameter. The result is shared, since pydantic builds a schema anew at every call."""
    return {name: _schema(field) for name, field in model.model_json_schema()["properties"].items()}


def to_parameters(settings: Settings) -> dict[str, Any]:
    values, schemas = settings.model_dump(mode="json"), schemas_of(type(settings))
    return {name: schemas[name].default if value is None else value for name, value in values.items()}


def from_parameters(model: type[AnySettings], values: Mapping[str, Any], source: object) -> AnySettings:
    """Check the values. One that equals its default counts as not given."""
    schemas = schemas_of(model)
    given = {name: value for name, value in values.items() if not (name in schemas and schemas[name].is_default(value))}
    return model.checked(given, source)


def _schema(field: dict[str, Any]) -> ParameterSchema:
    is_optional = field["default"] is None
    rules = field["anyOf"][0] if is_optional else field
    value_type = TYPES[rules["type"]]
    default = value_type() if is_optional else value_type(field["default"])
    constraints = ", ".join(f"{words} {rules[key]}" for key, words in CONSTRAINTS.items() if key in rules)
    if is_optional:
        constraints = f"{constraints}; {default!r} leaves it unset".removeprefix("; ")
    has_limits = not is_optional and {"minimum", "maximum"} <= rules.keys()
    limits = (float(rules["minimum"]), float(rules["maximum"])) if has_limits else None
    return ParameterSchema(value_type, default, field["description"], constraints, limits)
