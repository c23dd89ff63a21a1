"""The quality record that `bidcd gt` puts in scene.json. A new measure needs a default, so that old scenes open."""

from typing import Literal, TypeAlias

from pydantic import Field

from bidcd.scenes.record import Record

Verdict: TypeAlias = Literal["failed", "suspect", "passed"]

# A refined pose is stray if it is farther than this from where the camera's mount puts it.
MAX_STRAY_MM = 3.0
MAX_STRAY_DEG = 0.45
MAX_STRAY_SHARE = 0.1  # of a camera's poses: more stray ones are a finding


class MountError(Record):
    """The correction that registration made to a camera's mount, in the camera's optical frame."""

    shift_mm: float  # the length of `xyz_mm`
    turn_deg: float  # the angle of `rotation_deg`
    xyz_mm: tuple[float, float, float]
    rotation_deg: tuple[float, float, float]


class DepthError(Record):
    """The systematic error that fusion found in a camera's depth, beyond its calibration, and took out."""

    scale_percent: float  # how much too long it read in the middle of the image, at the viewing distance
    scale_deviation_percent: float  # the standard deviation of that
    tilt_percent: float  # how much more the error is at the worst side of the image
    undetermined: list[str]  # the terms that the views could not separate from the poses, which were left alone

    def __str__(self) -> str:
        found = f"{self.scale_percent:+.1f}% in scale, {self.tilt_percent:.1f}% in tilt"
        return f"{found} (undetermined: {', '.join(self.undetermined)})" if self.undetermined else found


class AccuracyEstimate(Record):
    """How good the ground truth is, judged without any truth."""

    parts_within_2mm: float | None  # share of the pixels on parts. It is None where no part is in view
    mended: float  # share of the workspace's pixels where it replaces a hole, or a reading that other views deny
    spoiled: float  # share where it lacks or contradicts a reading that other views confirm


class FrameMeasures(Record):
    """What the quality check measures in one frame."""

    camera: str
    agreement: float  # share of the frame's readings that lie on a surface which another view measured too
    holes: float  # share of the image without ground truth
    inner_holes: float  # the same for holes in the workspace, unless the camera saw far past it there
    raw_holes: float  # share of the image inside the workspace where the camera gave no depth
    obstacles: float  # share of the image that something in the way covers, such as a hand
    distance: float  # metres to what is in the middle of the image
    shift_mm: float  # of the refined pose, from where the corrected mount puts it
    turn_deg: float
    parts: float = 0.0  # share of the image that shows parts
    estimate: AccuracyEstimate | None = None

    @property
    def is_stray(self) -> bool:
        """Whether the pose is too far from where the camera's mount puts it."""
        return self.shift_mm > MAX_STRAY_MM or self.turn_deg > MAX_STRAY_DEG


class LargestChange(Record):
    """The largest piece of surface that came or went while the scene was recorded."""

    area_mm2: float
    frame: int  # the first one after the change
    place: tuple[float, float, float] | None = None  # the middle of that surface, in metres in the base frame


class SceneMeasures(Record):
    """What the quality check measures in a whole scene."""

    agreement: float  # as in `FrameMeasures`, over all frames
    inner_holes: float  # likewise
    fragments: float  # share of the mesh that is small, floating pieces
    change: LargestChange
    pairs: int  # of views, that registration tried
    edges: int  # of the pose graph: the pairs that it kept
    hand_eye: dict[str, MountError]  # by camera
    depth_errors: dict[str, DepthError] = Field(default_factory=dict)  # by camera
    estimate: AccuracyEstimate | None = None
    frames: dict[int, FrameMeasures]


class Quality(SceneMeasures):
    """A scene's measures, and what was concluded from them."""

    verdict: Verdict
    findings: dict[str, str]  # a sentence for each, by its short name
    frame_faults: dict[int, str]  # by frame id
    rejected_frames: list[int]
