"""From a scene's measures to a verdict: the paper's inspection by eye (its section 2.2.4), by rule."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import median
from typing import Any, TypeAlias

Measures: TypeAlias = Mapping[str, Any]

MAX_REJECTED_SHARE = 0.1
# A frame is held against the median of its camera's frames.
MIN_AGREEMENT_RATIO = 0.75
MAX_EXTRA_OBSTACLES = 0.04
MAX_EXTRA_HOLES = 0.3

MAX_CHANGE_MM2 = 40.0
MAX_FRAGMENTS = 0.1
MAX_INNER_HOLES = 0.1
MAX_SHIFT_MM, MAX_TURN_DEG = 5.0, 0.9  # of a mount
MAX_STRAY_MM, MAX_STRAY_DEG = 3.0, 0.45  # of a pose, from where its mount puts it
MAX_STRAY_SHARE = 0.1

FAILURES = {"frames", "moved", "fragments"}  # after any other finding, the ground truth is still sound


def judge(quality: Measures) -> dict[str, Any]:
    """What scene.json's "quality" says beside the measures."""
    cameras: defaultdict[str, dict[str, Measures]] = defaultdict(dict)
    for frame_id, frame in quality["frames"].items():
        cameras[frame["camera"]][frame_id] = frame
    bad = sorted((fault for frames in cameras.values() for fault in _frame_faults(frames)), reverse=True)
    allowed = int(MAX_REJECTED_SHARE * len(quality["frames"]))
    findings = dict(_scene_findings(quality, cameras))
    if len(bad) > allowed:
        findings["frames"] = f"{len(bad)} frames are faulty, and at most {allowed} may be rejected."
    return {
        "verdict": "failed" if FAILURES & set(findings) else "suspect" if findings else "passed",
        "findings": findings,
        "frame_faults": {frame_id: reason for _, frame_id, reason in bad},
        "rejected_frames": sorted(int(frame_id) for _, frame_id, _ in bad[:allowed]),
    }


def _frame_faults(frames: Mapping[str, Measures]) -> Iterator[tuple[float, str, str]]:
    """How many times over its limit, which frame, and why."""
    usual = {
        name: median(frame[name] for frame in frames.values()) for name in ("agreement", "obstacles", "inner_holes")
    }
    for frame_id, frame in frames.items():
        excess, reason = max(
            ((frame["obstacles"] - usual["obstacles"]) / MAX_EXTRA_OBSTACLES, "something is in the way"),
            ((frame["inner_holes"] - usual["inner_holes"]) / MAX_EXTRA_HOLES, "its ground truth has large holes"),
            (
                (usual["agreement"] - frame["agreement"]) / ((1 - MIN_AGREEMENT_RATIO) * usual["agreement"] or 1),
                "its depth disagrees with the other views",
            ),
        )
        if excess > 1:
            yield excess, frame_id, reason


def _scene_findings(quality: Measures, cameras: Mapping[str, Mapping[str, Measures]]) -> Iterator[tuple[str, str]]:
    if (change := quality["change"])["area_mm2"] > MAX_CHANGE_MM2:
        yield "moved", f"Something moved at about frame {change['frame']}."
    if quality["fragments"] > MAX_FRAGMENTS:
        yield "fragments", f"{quality['fragments']:.0%} of the mesh floats free of the rest."
    if quality["inner_holes"] > MAX_INNER_HOLES:
        yield "holes", f"{quality['inner_holes']:.0%} of the image is in the workspace but has no ground truth."
    if off := [name for name, error in quality["hand_eye"].items() if _is_over(error, MAX_SHIFT_MM, MAX_TURN_DEG)]:
        yield "hand_eye", f"The mount of {' and '.join(off)} is off. Run bidcd calibrate."
    loose = [
        name
        for name, frames in cameras.items()
        if sum(_is_over(frame, MAX_STRAY_MM, MAX_STRAY_DEG) for frame in frames.values())
        > MAX_STRAY_SHARE * len(frames)
    ]
    if loose:
        yield "poses", f"No one mount explains the poses of {' and '.join(loose)}: bumped, loose, or poor kinematics."


def _is_over(error: Measures, shift_mm: float, turn_deg: float) -> bool:
    return bool(error["shift_mm"] > shift_mm or error["turn_deg"] > turn_deg)
