"""What all settings share: unknown keys are refused, and errors name the key."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator

from bidcd.errors import BidcdError
from bidcd.geometry.workspace import MAX_SIDE

Number = TypeVar("Number", bound=float)

YAML_NULLS = "", "~", "null", "Null", "NULL"
MAX_LISTED_FAULTS = 10
MAX_QUOTED_LENGTH = 120  # characters of a faulty value that an error shows
MIN_KEY_SIMILARITY = 0.75  # for a known key to be suggested in place of an unknown one


def _ordered(limits: tuple[Number, Number]) -> tuple[Number, Number]:
    if limits[0] > limits[1]:
        raise ValueError("the lower limit must come first")
    return limits


def _not_millimetres(metres: float) -> float:
    if abs(metres) > MAX_SIDE:
        raise ValueError(f"lengths are metres, up to {MAX_SIDE:g}. Is this in millimetres?")
    return metres


Metres = Annotated[float, AfterValidator(_not_millimetres)]
Range = Annotated[tuple[Number, Number], AfterValidator(_ordered)]


class Settings(BaseModel):
    """Values that are checked once, and never change."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Any, source: object) -> Self:
        """Validate `values`. `source` says in an error where they came from."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = [_describe(fault, cls) for fault in error.errors()[:MAX_LISTED_FAULTS]]
            if error.error_count() > len(faults):
                faults.append(f"and {error.error_count() - len(faults)} more")
            raise BidcdError(f"{source}: {'; '.join(faults)}.") from None
        except BidcdError as error:
            raise BidcdError(f"{source}: {error}") from None


class Section(Settings):
    """A part of a cell file. An optional key that is left blank or null counts as not given."""

    keys_that_keep_blanks: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        kept = {}
        for key, value in values.items():
            if not (isinstance(value, str) and value in YAML_NULLS):
                kept[key] = value
            elif not cls._may_be_blank(key):
                kept[key] = ""  # which is refused, where the word "null" might pass for a name
        return kept

    @classmethod
    def _may_be_blank(cls, key: str) -> bool:
        """Say whether a key's default is nothing, or a section. A blank number may have been forgotten."""
        field = cls.model_fields.get(key)
        if field is None or field.is_required() or key in cls.keys_that_keep_blanks:
            return False
        default = field.get_default(call_default_factory=True)
        return default is None or isinstance(default, dict | Settings)


def _describe(fault: Mapping[str, Any], model: type[Settings]) -> str:
    """Put one of pydantic's faults into a few words that name the key."""
    key = ".".join(map(str, fault["loc"])) or "top level"
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return _describe_unknown_key(key, model)
    description = f"{key}: {fault['msg'].removeprefix('Value error, ')}"
    given = fault["input"]
    if not isinstance(given, dict):
        description += f" (got {given!r:.{MAX_QUOTED_LENGTH}})"
    has_decimal_comma = isinstance(given, str) and re.fullmatch(r"[-+]?\d+,\d+", given)
    if has_decimal_comma or fault["type"] == "too_long":  # in a list, 0,5 is two numbers
        description += ", and numbers need decimal points"
    return description


def _describe_unknown_key(key: str, model: type[Settings]) -> str:
    if "\N{NO-BREAK SPACE}" in key:
        return f"there is a no-break space in {key!r}, as pasted text often has; retype it"
    name = key.rpartition(".")[-1]
    description = f"unknown key {key!r:.{MAX_QUOTED_LENGTH}}"
    if name.isdecimal():  # as in {scale: 1,02}
        return f"{description}, and numbers need decimal points"
    similar = get_close_matches(name, _known_keys(model) - {name}, n=1, cutoff=MIN_KEY_SIMILARITY)
    return f"{description} (is it '{similar[0]}'?)" if similar else description


def _known_keys(model: type[Settings]) -> set[str]:
    """Collect the keys of a model and of all the models in it."""
    schema = model.model_json_schema()
    schemas = [schema, *schema.get("$defs", {}).values()]
    return {key for part in schemas for key in part.get("properties", ())}
