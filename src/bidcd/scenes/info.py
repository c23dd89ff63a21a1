"""scene.json as a typed model. See docs/formats.md."""

import json
from pathlib import Path
from typing import Any, Self, TypeAlias

from pydantic import Field, field_serializer

from bidcd.config.cell import Cell
from bidcd.config.groundtruth import Preset
from bidcd.config.parts import PartsFolder
from bidcd.errors import BidcdError
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.scenes.curation import Curation
from bidcd.scenes.json_files import read_json
from bidcd.scenes.layout import FORMAT_VERSION, NO_KNOWN_PARTS_VERSION, SCENE_FILE
from bidcd.scenes.placed_parts import KnownParts, PartPlace
from bidcd.scenes.quality import Quality
from bidcd.scenes.record import Record

Limits: TypeAlias = tuple[float, float, float, float, float, float]  # a workspace's X0 X1 Y0 Y1 Z0 Z1
Accuracy: TypeAlias = dict[str, dict[str, dict[str, float]]]  # by layer, region and measure

FIRST_METHOD_VERSION = 1


class PartsRequest(Record):
    """The CAD models that `bidcd gt` was given, and the placements that it was to leave out."""

    source: PartsFolder
    files: str  # a fingerprint of their names and content
    removed: tuple[PartPlace, ...] = ()


class FusionRequest(Record):
    """All that decides a result of `bidcd gt`. A result of the same request is up to date."""

    input: str  # a fingerprint of the input's files
    method_version: int
    cell: dict[str, Any] | None = None
    preset: Preset | None = None
    workspace: Limits | None = None
    parts: PartsRequest | None = None


class Adaptation(Record):
    """How `bidcd adapt` made the scene's depth."""

    model: str
    seed: int


class SceneInfo(Record):
    """Where a scene came from, how it was made, how good it is, and what a person decided about it."""

    source: str | None = None  # the input's path
    cell: Cell | None = None
    # By camera: the whole correction of depth/. It takes the place of the cell's.
    depth_corrections: dict[str, DepthCorrection] = Field(default_factory=dict)

    # From `bidcd gt`
    request: FusionRequest | None = None
    preset: Preset | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    method: str | None = None
    voxel: float | None = None  # metres
    workspace: Limits | None = None
    workspace_inferred: bool = False
    quality: Quality | None = None
    known_parts: KnownParts | None = None
    accuracy: Accuracy = Field(default_factory=dict)

    curation: Curation = Curation()
    adapted: Adaptation | None = None

    # From the simulator
    seed: int | None = None
    simulation: dict[str, Any] | None = None

    @field_serializer("cell")
    def _only_what_was_set(self, cell: Cell | None) -> dict[str, object] | None:
        return cell.to_values() if cell else None

    @property
    def own_entries(self) -> dict[str, Any]:
        """The entries that are not bidcd's."""
        return dict(self.model_extra or {})

    def updated(self, **entries: Any) -> Self:
        """Return a copy with these entries, which are checked."""
        return self.checked(dict(self) | entries, SCENE_FILE)

    def to_values(self) -> dict[str, Any]:
        """Return the content of scene.json. Entries that have their default are left out."""
        defaults = type(self)().model_dump(mode="json")
        values = self.model_dump(mode="json")
        entries = {key: value for key, value in values.items() if key not in defaults or value != defaults[key]}
        # Version 2 lacks these two keys, so they are left out while they are empty.
        for entry, key in (("curation", "removed_parts"), ("request", "parts")):
            if entry in entries and not entries[entry][key]:
                del entries[entry][key]
        version = FORMAT_VERSION if self._has_known_parts else NO_KNOWN_PARTS_VERSION
        return {"version": version} | entries

    @property
    def _has_known_parts(self) -> bool:
        cell_parts = self.cell.parts if self.cell else None
        return bool(self.known_parts or self.curation.removed_parts or cell_parts)

    def encoded(self) -> bytes:
        return json.dumps(self.to_values(), indent=2).encode() + b"\n"


def read_info(folder: Path) -> SceneInfo:
    """Read a folder's scene.json, of any version so far. Plain BOP scenes lack one, and get an empty record."""
    path = folder / SCENE_FILE
    values = read_json(path) if path.is_file() else {}
    version = values.pop("version", 1)
    if version not in range(1, FORMAT_VERSION + 1):
        raise BidcdError(f"{path} has format version {version!r}. Upgrade bidcd to read it.")
    if version == 1:
        return _from_version_1(values, path)
    return SceneInfo.checked(values, path)


def _from_version_1(values: dict[str, Any], path: Path) -> SceneInfo:
    request = values.get("request")
    if isinstance(request, dict):
        request.setdefault("method_version", FIRST_METHOD_VERSION)
    info = SceneInfo.checked(values, path)
    if info.adapted is None:
        return info
    # In version 1, `adapt` kept its input's request and depth corrections, though neither holds for adapted depth.
    cameras = info.cell.cameras if info.cell else {}
    return info.updated(request=None, depth_corrections=dict.fromkeys(cameras, NO_CORRECTION))
