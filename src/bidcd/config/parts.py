"""Where the CAD models of a cell's known parts are."""

from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BeforeValidator, StringConstraints

from bidcd.config.settings import Settings

Unit: TypeAlias = Literal["mm", "cm", "m", "inch"]
METRES_PER_UNIT = {"mm": 0.001, "cm": 0.01, "m": 1.0, "inch": 0.0254}


class PartsFolder(Settings):
    folder: Annotated[str, StringConstraints(min_length=1)]
    unit: Unit = "mm"

    def found_from(self, start: Path) -> Self:
        """Return this with an absolute path. A relative one begins at `start`."""
        return self.model_copy(update={"folder": str((start / Path(self.folder).expanduser()).resolve())})


def _spelled_out(given: object) -> object:
    if isinstance(given, str | Path):
        return None if given in ("", "null", "~") else {"folder": str(given)}
    return given


# A plain path is a folder of files in millimetres, and an empty value is no folder.
FolderOrPath = Annotated[PartsFolder | None, BeforeValidator(_spelled_out)]
