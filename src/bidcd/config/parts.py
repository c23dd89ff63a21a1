"""Where the CAD models of a cell's known parts are."""

from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BeforeValidator, StringConstraints

from bidcd.config.settings import YAML_NULLS, Section
from bidcd.user_files import expand_home

Unit: TypeAlias = Literal["mm", "cm", "m", "inch"]
METRES_PER_UNIT = {"mm": 0.001, "cm": 0.01, "m": 1.0, "inch": 0.0254}


class PartsFolder(Section):
    """A folder of CAD files, and the unit of their coordinates."""

    folder: Annotated[str, StringConstraints(min_length=1)]
    unit: Unit = "mm"

    def found_from(self, start: Path) -> Self:
        """Return this with an absolute path. A relative one begins at `start`."""
        folder = start / expand_home(self.folder)
        return self.model_copy(update={"folder": str(folder.resolve())})


def _expand_plain_path(given: object) -> object:
    """Take a plain path as a folder of files in millimetres, and an empty value as no folder."""
    if given in YAML_NULLS:
        return None
    return {"folder": str(given)} if isinstance(given, str | Path) else given


FolderOrPath = Annotated[PartsFolder | None, BeforeValidator(_expand_plain_path)]
