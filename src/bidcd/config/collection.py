"""What one run of collection is asked to do: the launch arguments, and the parameters of every node."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from bidcd.config.cell import SHIPPED_CELLS, Cell
from bidcd.config.recording import RecordingSettings
from bidcd.config.settings import Settings
from bidcd.config.viewpoints import MAX_VIEWS
from bidcd.errors import BidcdError
from bidcd.user_files import expand_home

SIMULATION_ONLY = ("speed", "width", "layout", "depth_error", "depth_scale_error", "true_cell", "moveit")
MAX_ERROR_MULTIPLIER = 3.0  # of a simulated depth error: beyond it, a cell file could not hold the correction
SIMULATION_TIMEOUT_S = 180.0  # rendering takes seconds where a camera takes milliseconds, and its first run compiles
HAND_GUIDED_SETTLE_S = 1.0  # longer than the pauses that a hand makes on its way


class CollectOptions(Settings):
    cell: str = Field("panda", description="A cell file, or a shipped cell: panda, fer, fr3 or ur5e.")
    output: Path = Field(Path("collected"), description="The folder that gets bags/ and dataset/.")
    scenes: int | None = Field(None, ge=1, description="How many scenes. Default: 1, or on hardware no limit.")
    views: int | None = Field(None, ge=1, le=MAX_VIEWS, description="Stops per scene. Default: the cell's range.")
    seed: int = Field(0, ge=0, description="Of the viewpoints and the simulated scenes.")
    hardware: bool = Field(False, description="Start the real cameras and use the running arm driver.")
    record_only: bool = Field(False, description="Never move the arm; store a view wherever it rests.")
    fusion: bool = Field(True, description="Make ground truth of each finished scene.")
    rviz: bool = Field(True, description="Show RViz. Without it, the launch ends when the work is done.")

    speed: float | None = Field(None, gt=0, le=1, description="Simulation: replaces the cell's robot.speed.")
    width: int | None = Field(None, ge=160, le=1920, description="Simulation: replaces the cell's recording.width.")
    layout: Literal["table", "bin", "board"] = Field("table", description="Simulation: table, bin or board.")
    depth_error: float = Field(
        1.0, ge=0, le=MAX_ERROR_MULTIPLIER, description="Simulation: systematic depth error, times a real camera's."
    )
    depth_scale_error: float = Field(0.0, ge=0, le=0.1, description="Simulation: depth is off by this share.")
    true_cell: str | None = Field(None, description="Simulation: the cell as it really is. Default: cell.")
    moveit: bool = Field(True, description="Simulation: MoveIt and ros2_control, or else the built-in arm.")

    @model_validator(mode="after")
    def _fits_the_mode(self) -> Self:
        given = [name for name in SIMULATION_ONLY if name in self.model_fields_set]
        if self.hardware and given:
            raise ValueError(f"{', '.join(given)} cannot be used with hardware")
        return self

    @property
    def bags(self) -> Path:
        return expand_home(self.output).absolute() / "bags"

    @property
    def dataset(self) -> Path:
        return self.bags.with_name("dataset")

    @property
    def scene_limit(self) -> int | None:
        """The number of scenes after which to stop, or None to go on until told."""
        if self.scenes:
            return self.scenes
        return None if self.hardware else 1

    def load_cell(self) -> Cell:
        """Load the cell, with this mode's defaults and with the options that replace its values."""
        cell = load_collecting_cell(self.cell)
        robot = cell.robot
        if robot and self.speed:
            robot = robot.model_copy(update={"speed": self.speed})
        return cell.model_copy(update={"robot": robot, "recording": self._adjusted(cell.recording)})

    def _adjusted(self, recording: RecordingSettings) -> RecordingSettings:
        changes: dict[str, float] = {}
        if self.record_only and "settle" not in recording.model_fields_set:
            changes["settle"] = HAND_GUIDED_SETTLE_S
        if not self.hardware and "timeout" not in recording.model_fields_set:
            changes["timeout"] = SIMULATION_TIMEOUT_S
        if self.width:
            changes["width"] = self.width
        return recording.model_copy(update=changes)


def load_collecting_cell(name: str) -> Cell:
    """Load a cell by its path or by a shipped cell's name, and make the paths in it absolute."""
    shipped = {path.stem: path for path in SHIPPED_CELLS.glob("*.yaml")}
    path = shipped.get(name, expand_home(name))
    if not path.is_file():
        raise BidcdError(f"There is no cell file {path}. The shipped cells are: {', '.join(sorted(shipped))}.")
    cell = Cell.load(path)
    if missing := [key for key in ("base_frame", "cameras") if not getattr(cell, key)]:
        raise BidcdError(f"To collect, {path} must give {' and '.join(missing)}.")

    folder = path.absolute().parent
    robot = _with_absolute_paths(cell.robot, ["urdf", "srdf"], folder) if cell.robot else None
    recording = _with_absolute_paths(cell.recording, ["preset"], folder)
    return cell.model_copy(update={"robot": robot, "recording": recording})


def _with_absolute_paths(section: Settings, keys: list[str], folder: Path) -> Settings:
    """Return a section in which the files under these keys start at `folder`, unless they are absolute."""
    paths = {}
    for key in keys:
        file = getattr(section, key)
        if file and not file.startswith("package://"):
            paths[key] = str(folder / expand_home(file))
    return section.model_copy(update=paths)
