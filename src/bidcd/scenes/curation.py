"""What a person decided about a scene. It overrules the automatic verdict."""

from typing import Literal

from bidcd.config.groundtruth import Preset
from bidcd.config.settings import Settings


class Curation(Settings):
    decision: Literal["accepted", "rejected"] | None = None
    frames: dict[int, bool] = {}  # noqa: RUF012 (pydantic copies it); whether each is to be used
    preset: Preset | None = None  # for every later run of `bidcd gt` that names none
