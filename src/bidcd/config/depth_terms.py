"""A camera's depth correction as a cell file holds it: a plain scale, or a mapping of terms."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, TypeAdapter

from bidcd.config.settings import Section
from bidcd.geometry.depth_correction import DepthCorrection

# The limits are several times the errors of a badly calibrated RealSense, so they catch slips and wrong units.
Scale = Annotated[float, Field(ge=0.9, le=1.1)]
Offset = Annotated[float, Field(ge=-0.2, le=0.2)]
Tilt = Annotated[float, Field(ge=-0.3, le=0.3)]
Curvature = Annotated[float, Field(ge=-0.5, le=0.5)]

DECIMALS = 5  # the last one is worth 0.01 mm at a metre


class DepthTerms(Section):
    """The terms of a `DepthCorrection`. All but `scale` are in 1/m."""

    scale: Scale = 1.0
    offset: Offset = 0.0
    tilt: tuple[Tilt, Tilt] = (0.0, 0.0)
    curvature: tuple[Curvature, Curvature, Curvature] = (0.0, 0.0, 0.0)

    @classmethod
    def of(cls, correction: DepthCorrection) -> Self:
        """Round a correction's terms for a file. Raises a BidcdError if one is past its limit."""
        values = {
            "scale": _rounded(correction.scale),
            "offset": _rounded(correction.offset),
            "tilt": [_rounded(term) for term in correction.tilt],
            "curvature": [_rounded(term) for term in correction.curvature],
        }
        return cls.checked(values, "depth_correction")

    @property
    def correction(self) -> DepthCorrection:
        return DepthCorrection(self.scale, self.offset, self.tilt, self.curvature)


def _rounded(term: float) -> float:
    return round(float(term), DECIMALS) + 0.0  # adding zero turns -0.0 into 0.0


def _validate_given_form(value: object) -> object:
    """Validate a value as a scale or as terms, whichever was written. A union would report a mistake twice."""
    if isinstance(value, Mapping | DepthTerms):
        return DepthTerms.model_validate(value)
    return TypeAdapter(Scale).validate_python(value)


ScaleOrTerms = Annotated[float | DepthTerms, BeforeValidator(_validate_given_form)]
