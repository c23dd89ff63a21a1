"""The quality record that `bidcd gt` puts in scene.json. A new measure needs a default, so that old scenes open."""

from typing import Literal, TypeAlias

from bidcd.scenes.record import Record

Verdict: TypeAlias = Literal["failed", "suspect", "passed"]


class MountError(Record):
    """The correction that registration made to a camera's mount, in the camera's optical frame."""

    shift_mm: float
    turn_deg: float
    xyz_mm: tuple[float, float, float]
    rotation_deg: tuple[float, float, float]


class FrameMeasures(Record):
    camera: str
    agreement: float  # share of the frame's readings that lie on a surface which another view measured too
    holes: float  # share of the image without ground truth
    inner_holes: float  # of those, the ones in the workspace, unless the camera saw far past it
    raw_holes: float  # share of the image inside the workspace where the camera gave no depth
    obstacles: float  # share of the image
    distance: float  # metres to what is in the middle of the image
    shift_mm: float  # of the refined pose, from where the corrected mount puts it
    turn_deg: float


class LargestChange(Record):
    area_mm2: float  # of the surface that came or went
    frame: int  # the first one after it


class Quality(Record):
    verdict: Verdict
    findings: dict[str, str]  # a sentence for each, by its short name
    frame_faults: dict[int, str]
    rejected_frames: list[int]
    agreement: float
    inner_holes: float
    fragments: float
    change: LargestChange
    pairs: int
    edges: int
    hand_eye: dict[str, MountError]  # by camera
    frames: dict[int, FrameMeasures]
