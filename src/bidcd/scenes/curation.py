"""What a person decided about a scene. It overrules the automatic verdict."""

from typing import Literal

from pydantic import Field

from bidcd.config.groundtruth import Preset
from bidcd.config.settings import Settings
from bidcd.scenes.placed_parts import PartPlace


class Curation(Settings):
    decision: Literal["accepted", "rejected"] | None = None
    frames: dict[int, bool] = Field(default_factory=dict)  # whether each is to be used, by its id in this folder
    preset: Preset | None = None  # for every later run of `bidcd gt` that names none
    removed_parts: tuple[PartPlace, ...] = ()  # wrong placements: no later run puts a model there
    lapsed: tuple[str, ...] = ()  # a sentence for each decision that did not hold for the scene as it was fused again
