"""What all settings share: unknown keys are refused, and errors name the key."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from bidcd.errors import BidcdError

Number = TypeVar("Number", bound=float)


def _ordered(limits: tuple[Number, Number]) -> tuple[Number, Number]:
    if limits[0] > limits[1]:
        raise ValueError("the lower limit must come first")
    return limits


Range = Annotated[tuple[Number, Number], AfterValidator(_ordered)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Any, source: object) -> Self:
        """Validate `values`; `source` says in an error where they came from."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise BidcdError(f"{source}: {'; '.join(map(_describe, error.errors()))}.") from None
        except BidcdError as error:
            raise BidcdError(f"{source}: {error}") from None


def _describe(error: Mapping[str, Any]) -> str:
    key = ".".join(map(str, error["loc"])) or "top level"
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"unknown key '{key}'"
    got = "" if isinstance(error["input"], dict) else f" (got {error['input']!r})"
    return f"{key}: {error['msg'].removeprefix('Value error, ')}{got}"
