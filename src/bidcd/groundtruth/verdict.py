"""From a scene's measures to a verdict: the paper's inspection by eye (its section 2.2.4), by rule."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import median
from typing import NamedTuple

from bidcd.scenes.quality import (
    MAX_STRAY_SHARE,
    DepthError,
    FrameMeasures,
    MountError,
    Quality,
    SceneMeasures,
    Verdict,
)

MAX_REJECTED_SHARE = 0.1  # of the frames

# A frame is held against the median of its camera's frames.
MIN_AGREEMENT_RATIO = 0.75
MAX_EXTRA_OBSTACLES = 0.04  # share of the image
MAX_EXTRA_HOLES = 0.3  # share of the image

MAX_CHANGE_MM2 = 40.0
MAX_FRAGMENTS = 0.1  # share of the mesh
MAX_INNER_HOLES = 0.1  # share of the image
MIN_SPOILED = 0.01  # less is not worth a finding, even where there was nothing to mend
MAX_SPOILED = 0.05  # with more, ground truth that is worse than raw depth is of no use
MAX_SHIFT_MM, MAX_TURN_DEG = 5.0, 0.9  # of a mount
MAX_DEPTH_ERROR_PERCENT = 0.5  # 2 mm at 0.4 m

FAILURES = {"frames", "moved", "fragments", "segmenter"}  # after any other finding, the scene is of use

FramesById = Mapping[int, FrameMeasures]


class _FrameFault(NamedTuple):
    severity: float  # how many times over its limit the measure is
    frame_id: int
    reason: str


def judge(measures: SceneMeasures, fusion_findings: Mapping[str, str]) -> Quality:
    """Add findings and a verdict to a scene's measures. `fusion_findings` are those that fusion made on its way."""
    frames_by_camera: defaultdict[str, dict[int, FrameMeasures]] = defaultdict(dict)
    for frame_id, frame in measures.frames.items():
        frames_by_camera[frame.camera][frame_id] = frame
    faults = [fault for frames in frames_by_camera.values() for fault in _frame_faults(frames)]
    faults.sort(reverse=True)
    max_rejected = int(MAX_REJECTED_SHARE * len(measures.frames))

    findings = dict(fusion_findings)
    findings.update(_scene_findings(measures))
    findings.update(_depth_findings(measures.depth_errors))
    findings.update(_pose_findings(measures.hand_eye, frames_by_camera))
    if len(faults) > max_rejected:
        findings["frames"] = f"{len(faults)} frames are faulty, and at most {max_rejected} may be rejected."
    return Quality(
        **dict(measures),
        verdict=_verdict(measures, findings),
        findings=findings,
        frame_faults={fault.frame_id: fault.reason for fault in faults},
        rejected_frames=sorted(fault.frame_id for fault in faults[:max_rejected]),
    )


def _verdict(measures: SceneMeasures, findings: Mapping[str, str]) -> Verdict:
    is_spoiled = "worse_than_raw" in findings and measures.estimate and measures.estimate.spoiled > MAX_SPOILED
    if is_spoiled or FAILURES & set(findings):
        return "failed"
    return "suspect" if findings else "passed"


def _frame_faults(frames: FramesById) -> Iterator[_FrameFault]:
    """Yield the worst fault of each of one camera's frames that has any."""
    usual_obstacles = median(frame.obstacles for frame in frames.values())
    usual_holes = median(frame.inner_holes for frame in frames.values())
    usual_agreement = median(frame.agreement for frame in frames.values())
    max_agreement_loss = (1 - MIN_AGREEMENT_RATIO) * usual_agreement if usual_agreement else 1
    for frame_id, frame in frames.items():
        severity, reason = max(
            ((frame.obstacles - usual_obstacles) / MAX_EXTRA_OBSTACLES, "something is in the way"),
            ((frame.inner_holes - usual_holes) / MAX_EXTRA_HOLES, "its ground truth has large holes"),
            ((usual_agreement - frame.agreement) / max_agreement_loss, "its depth disagrees with the other views"),
        )
        if severity > 1:
            yield _FrameFault(severity, frame_id, reason)


def _scene_findings(measures: SceneMeasures) -> Iterator[tuple[str, str]]:
    if measures.change.area_mm2 > MAX_CHANGE_MM2:
        yield "moved", f"Something moved at about frame {measures.change.frame}."
    if measures.fragments > MAX_FRAGMENTS:
        yield "fragments", f"{measures.fragments:.0%} of the mesh floats free of the rest."
    if measures.inner_holes > MAX_INNER_HOLES:
        yield "holes", f"{measures.inner_holes:.0%} of the image is in the workspace but has no ground truth."
    estimate = measures.estimate
    if estimate and estimate.spoiled > max(estimate.mended, MIN_SPOILED):
        damage = f"it spoils {estimate.spoiled:.1%} of the pixels and mends {estimate.mended:.1%}"
        yield "worse_than_raw", f"The ground truth is worse than the raw depth: {damage}."


def _depth_findings(errors: Mapping[str, DepthError]) -> Iterator[tuple[str, str]]:
    advice = "It is corrected here, and bidcd calibrate corrects it in live depth."
    scaled = [camera for camera, error in errors.items() if abs(error.scale_percent) > MAX_DEPTH_ERROR_PERCENT]
    if scaled:
        readings = " and ".join(f"{camera} reads {_too_long_or_short(errors[camera])}" for camera in scaled)
        yield "depth_scale", f"The depth scale is off: {readings}. {advice}"
    tilted = [camera for camera, error in errors.items() if error.tilt_percent > MAX_DEPTH_ERROR_PERCENT]
    if tilted:
        tilts = " and ".join(f"{errors[camera].tilt_percent:.1f}% for {camera}" for camera in tilted)
        yield "depth_tilt", f"Depth is tilted across the image, at its side by {tilts}. {advice}"


def _pose_findings(
    mount_errors: Mapping[str, MountError], frames_by_camera: Mapping[str, FramesById]
) -> Iterator[tuple[str, str]]:
    misplaced = [camera for camera, error in mount_errors.items() if _is_too_large(error)]
    if misplaced:
        yield "hand_eye", f"The mount of {' and '.join(misplaced)} is off. Run bidcd calibrate."
    loose = [camera for camera, frames in frames_by_camera.items() if _stray_share(frames) > MAX_STRAY_SHARE]
    if loose:
        yield "poses", f"No one mount explains the poses of {' and '.join(loose)}: bumped, loose, or poor kinematics."


def _too_long_or_short(error: DepthError) -> str:
    return f"{abs(error.scale_percent):.1f}% too {'long' if error.scale_percent > 0 else 'short'}"


def _stray_share(frames: FramesById) -> float:
    return sum(frame.is_stray for frame in frames.values()) / len(frames)


def _is_too_large(error: MountError) -> bool:
    return error.shift_mm > MAX_SHIFT_MM or error.turn_deg > MAX_TURN_DEG
