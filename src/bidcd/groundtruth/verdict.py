"""From a scene's measures to a verdict: the paper's inspection by eye (its section 2.2.4), by rule."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import median

from bidcd.scenes.quality import MAX_STRAY_SHARE, DepthError, FrameMeasures, MountError, Quality, SceneMeasures

MAX_REJECTED_SHARE = 0.1
# A frame is held against the median of its camera's frames.
MIN_AGREEMENT_RATIO = 0.75
MAX_EXTRA_OBSTACLES = 0.04
MAX_EXTRA_HOLES = 0.3

MAX_CHANGE_MM2 = 40.0
MAX_FRAGMENTS = 0.1
MAX_INNER_HOLES = 0.1
MIN_SPOILED = 0.01  # less is not worth a finding, even where there was nothing to mend
MAX_SPOILED = 0.05  # with more, ground truth that is worse than raw depth is of no use
MAX_SHIFT_MM, MAX_TURN_DEG = 5.0, 0.9  # of a mount
MAX_DEPTH_ERROR_PERCENT = 0.5  # 2 mm at 0.4 m

FAILURES = {"frames", "moved", "fragments", "segmenter"}  # after any other, the scene is of use


def judge(measures: SceneMeasures, known_findings: Mapping[str, str]) -> Quality:
    """The measures with their verdict. `known_findings` are those that fusion made on its way."""
    cameras: defaultdict[str, dict[int, FrameMeasures]] = defaultdict(dict)
    for frame_id, frame in measures.frames.items():
        cameras[frame.camera][frame_id] = frame
    faults = sorted((fault for frames in cameras.values() for fault in _frame_faults(frames)), reverse=True)
    allowed = int(MAX_REJECTED_SHARE * len(measures.frames))

    findings = {**known_findings, **dict(_scene_findings(measures)), **dict(_camera_findings(measures, cameras))}
    if len(faults) > allowed:
        findings["frames"] = f"{len(faults)} frames are faulty, and at most {allowed} may be rejected."
    is_spoiled = "worse_than_raw" in findings and measures.estimate and measures.estimate.spoiled > MAX_SPOILED
    return Quality(
        **dict(measures),
        verdict="failed" if is_spoiled or FAILURES & set(findings) else "suspect" if findings else "passed",
        findings=findings,
        frame_faults={frame_id: reason for _, frame_id, reason in faults},
        rejected_frames=sorted(frame_id for _, frame_id, _ in faults[:allowed]),
    )


def _frame_faults(frames: Mapping[int, FrameMeasures]) -> Iterator[tuple[float, int, str]]:
    """How many times over its limit, which frame, and why."""
    usual_obstacles = median(frame.obstacles for frame in frames.values())
    usual_holes = median(frame.inner_holes for frame in frames.values())
    usual_agreement = median(frame.agreement for frame in frames.values())
    max_disagreement = (1 - MIN_AGREEMENT_RATIO) * usual_agreement or 1
    for frame_id, frame in frames.items():
        excess, reason = max(
            ((frame.obstacles - usual_obstacles) / MAX_EXTRA_OBSTACLES, "something is in the way"),
            ((frame.inner_holes - usual_holes) / MAX_EXTRA_HOLES, "its ground truth has large holes"),
            ((usual_agreement - frame.agreement) / max_disagreement, "its depth disagrees with the other views"),
        )
        if excess > 1:
            yield excess, frame_id, reason


def _scene_findings(measures: SceneMeasures) -> Iterator[tuple[str, str]]:
    if measures.change.area_mm2 > MAX_CHANGE_MM2:
        yield "moved", f"Something moved at about frame {measures.change.frame}."
    if measures.fragments > MAX_FRAGMENTS:
        yield "fragments", f"{measures.fragments:.0%} of the mesh floats free of the rest."
    if measures.inner_holes > MAX_INNER_HOLES:
        yield "holes", f"{measures.inner_holes:.0%} of the image is in the workspace but has no ground truth."
    if (estimate := measures.estimate) and estimate.spoiled > max(estimate.mended, MIN_SPOILED):
        damage = f"it spoils {estimate.spoiled:.1%} of the pixels and mends {estimate.mended:.1%}"
        yield "worse_than_raw", f"The ground truth is worse than the raw depth: {damage}."


def _camera_findings(
    measures: SceneMeasures, cameras: Mapping[str, Mapping[int, FrameMeasures]]
) -> Iterator[tuple[str, str]]:
    errors = measures.depth_errors
    advice = "It is corrected here, and bidcd calibrate corrects it in live depth."
    if scaled := [name for name, error in errors.items() if abs(error.scale_percent) > MAX_DEPTH_ERROR_PERCENT]:
        readings = " and ".join(f"{name} reads {_too_long_or_short(errors[name])}" for name in scaled)
        yield "depth_scale", f"The depth scale is off: {readings}. {advice}"
    if tilted := [name for name, error in errors.items() if error.tilt_percent > MAX_DEPTH_ERROR_PERCENT]:
        tilts = " and ".join(f"{errors[name].tilt_percent:.1f}% for {name}" for name in tilted)
        yield "depth_tilt", f"Depth is tilted across the image, at its side by {tilts}. {advice}"
    if off := [name for name, error in measures.hand_eye.items() if _is_over(error, MAX_SHIFT_MM, MAX_TURN_DEG)]:
        yield "hand_eye", f"The mount of {' and '.join(off)} is off. Run bidcd calibrate."
    if loose := [name for name, frames in cameras.items() if _stray_share(frames) > MAX_STRAY_SHARE]:
        yield "poses", f"No one mount explains the poses of {' and '.join(loose)}: bumped, loose, or poor kinematics."


def _too_long_or_short(error: DepthError) -> str:
    return f"{abs(error.scale_percent):.1f}% too {'long' if error.scale_percent > 0 else 'short'}"


def _stray_share(frames: Mapping[int, FrameMeasures]) -> float:
    return sum(frame.is_stray for frame in frames.values()) / len(frames)


def _is_over(error: MountError, shift_mm: float, turn_deg: float) -> bool:
    return error.shift_mm > shift_mm or error.turn_deg > turn_deg
