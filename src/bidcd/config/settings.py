"""What all settings share: unknown keys are refused, and errors name the key."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from bidcd.errors import BidcdError
from bidcd.geometry.workspace import MAX_SIDE

Number = TypeVar("Number", bound=float)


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
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Any, source: object) -> Self:
        """Validate `values`; `source` says in an error where they came from."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = (_describe(fault, cls) for fault in error.errors())
            raise BidcdError(f"{source}: {'; '.join(faults)}.") from None
        except BidcdError as error:
            raise BidcdError(f"{source}: {error}") from None


def _describe(error: Mapping[str, Any], model: type[Settings]) -> str:
    key = ".".join(map(str, error["loc"])) or "top level"
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        if "\N{NO-BREAK SPACE}" in key:
            return f"there is a no-break space in {key!r}, as pasted text often has; retype it"
        schema = model.model_json_schema()
        known = {name for part in (schema, *schema.get("$defs", {}).values()) for name in part.get("properties", ())}
        similar = get_close_matches(word := str(error["loc"][-1]), known - {word}, 1, 0.75)
        return f"unknown key '{key}'" + "".join(f" (is it '{name}'?)" for name in similar)
    got = "" if isinstance(error["input"], dict) else f" (got {error['input']!r})"
    return f"{key}: {error['msg'].removeprefix('Value error, ')}{got}"
