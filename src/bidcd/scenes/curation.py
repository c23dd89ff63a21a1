"""What a person decided about a scene. It overrules the automatic verdict."""

from collections.abc import Collection
from typing import Literal, Self

from pydantic import Field

from bidcd.config.groundtruth import Preset
from bidcd.config.settings import Settings
from bidcd.scenes.placed_parts import PartPlace


class Curation(Settings):
    """The `curation` entry of scene.json."""

    decision: Literal["accepted", "rejected"] | None = None
    frames: dict[int, bool] = Field(default_factory=dict)  # whether each is to be used, by its id in this folder
    preset: Preset | None = None  # for every later run of `bidcd gt` that names none
    removed_parts: tuple[PartPlace, ...] = ()  # wrong placements: no later run puts a model there
    lapsed: tuple[str, ...] = ()  # a sentence for each decision that did not hold for the scene as it was fused again

    def changed_by(self, changes: Self, unmark: Collection[int]) -> Self:
        """Return this with each key that `changes` sets. Marks of frames add up, except for the frames to `unmark`."""
        update = {key: getattr(changes, key) for key in changes.model_fields_set}
        marks = self.frames | changes.frames
        update["frames"] = {frame_id: is_used for frame_id, is_used in marks.items() if frame_id not in unmark}
        if changes.decision:
            update["lapsed"] = ()
        return self.model_copy(update=update)
