"""How the cameras are run while scenes are collected."""

from typing import Self

from pydantic import Field, model_validator

from bidcd.config.settings import Section

MAX_GAIN = 128
WHITE_BALANCE_RANGE = (2800, 6500)  # kelvin
ROUNDED_UP_HEIGHTS = {424: 240, 848: 480}  # by width: the D415's wide modes that are not exactly 16:9


class RecordingSettings(Section):
    width: int = Field(1280, ge=160, le=1920)
    fps: int = Field(15, ge=5, le=90)
    burst: int = Field(1, ge=1, le=16)  # images per camera and stop
    settle: float = Field(0.3, ge=0.1, le=10)  # seconds that the arm must have been still
    timeout: float = Field(10.0, gt=0, le=600)  # seconds to wait for a camera, tf or the arm
    exposure: int | None = Field(None, ge=1, le=10_000)  # of the colour image, in 0.1 ms
    gain: int | None = Field(None, ge=0, le=MAX_GAIN)  # of the colour image
    white_balance: float | None = Field(None, ge=WHITE_BALANCE_RANGE[0], le=WHITE_BALANCE_RANGE[1])
    preset: str | None = None  # a JSON file from the RealSense Viewer

    @model_validator(mode="after")
    def _can_settle(self) -> Self:
        if self.timeout <= self.settle:
            raise ValueError("timeout must be longer than settle")
        return self

    @property
    def height(self) -> int:
        """The height of the D415's 16:9 mode of this width."""
        return ROUNDED_UP_HEIGHTS.get(self.width, round(self.width * 9 / 16))
