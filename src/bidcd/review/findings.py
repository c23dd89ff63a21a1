"""What is wrong with a scene and where, with advice. The page and the report both show these."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bidcd.geometry.transforms import invert, transform_points
from bidcd.review.advice import ADVICE, UNKNOWN, Severity
from bidcd.review.mount_shift import find_mount_shift
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.placed_parts import Point
from bidcd.scenes.quality import MAX_STRAY_SHARE, FrameMeasures

WORST_LEVEL_FIRST = "failed", "suspect", "note"
EXAMPLE_FRAME_COUNT = 3  # for a fault that all frames have to some degree

# The quality check stores each finding as a sentence. These are the parts of one that are treated specially.
POINT_IN_SENTENCE = re.compile(r"\((-?\d+\.\d+), (-?\d+\.\d+), (-?\d+\.\d+)\) m")
ADVICE_IN_SENTENCE = re.compile(r" (It is corrected here, .*|Run bidcd calibrate\.)$")  # which ADVICE would repeat


@dataclass(frozen=True)
class ExplainedFinding:
    """A finding with its `Advice`: what is wrong, where, whether it matters, and what to do."""

    level: Severity
    title: str
    what: str
    effect: str
    remedy: str
    picture: str
    frames: Sequence[int]  # the frames that show it, or none if all do
    point: Point | None  # metres in the base frame


def findings_of(scene: SceneFolder) -> list[ExplainedFinding]:
    """Explain all that the quality check and the placing of parts noticed, worst first."""
    quality = scene.quality
    findings: list[ExplainedFinding] = []
    for name, sentence in quality.findings.items():
        findings += _explain(scene, name, sentence)
    if quality.frame_faults and "frames" not in quality.findings:
        findings.append(_with_advice("faulty_frames", _describe_frame_faults(scene), list(quality.frame_faults)))
    if scene.info.known_parts:
        for part in scene.info.known_parts.unsure:
            findings.append(_at_point(scene, "unsure", f"{part} nearly fits, but {part.reason}.", part.centre))
    if scene.curation.lapsed:
        findings.append(_with_advice("lapsed", " ".join(scene.curation.lapsed)))
    return sorted(findings, key=lambda finding: WORST_LEVEL_FIRST.index(finding.level))


def worst_first(scene: SceneFolder, findings: Sequence[ExplainedFinding]) -> list[int]:
    """Order the frames: first those that findings name, and then those whose depth is least confirmed."""
    named = [frame_id for finding in findings for frame_id in finding.frames]
    least_confirmed = _frames_by_largest(scene, lambda frame: -frame.agreement)
    without_repeats = dict.fromkeys([*named, *least_confirmed, *scene.ids])
    return [frame_id for frame_id in without_repeats if frame_id in scene.records]


def frames_facing(scene: SceneFolder, point: Point) -> list[int]:
    """Order the frames by how near to their optical axis a point is. The point is in metres in the base frame."""

    def cosine_to_axis(frame_id: int) -> float:
        camera_from_base = invert(np.asarray(scene.records[frame_id].base_from_camera))
        in_camera = transform_points(camera_from_base, np.array(point))
        return float(in_camera[2] / np.linalg.norm(in_camera))

    return sorted(scene.ids, key=cosine_to_axis, reverse=True)


def _explain(scene: SceneFolder, name: str, sentence: str) -> list[ExplainedFinding]:
    """Explain one stored finding. That of the poses becomes one for each camera that it concerns."""
    quality = scene.quality
    without_advice = ADVICE_IN_SENTENCE.sub("", sentence)
    match name:
        case "poses":
            return list(_explain_poses(scene)) or [_with_advice(name, sentence)]
        case "moved":
            return [_explain_movement(scene)]
        case "frames":
            return [_with_advice(name, f"{sentence} {_describe_frame_faults(scene)}", list(quality.frame_faults))]
        case "holes":
            most_holes = _frames_by_largest(scene, lambda frame: frame.inner_holes)
            return [_with_advice(name, sentence, most_holes[:EXAMPLE_FRAME_COUNT])]
        case "worse_than_raw":
            most_spoiled = _frames_by_largest(scene, lambda frame: frame.estimate.spoiled if frame.estimate else 0)
            finding = _with_advice(name, sentence, most_spoiled[:EXAMPLE_FRAME_COUNT])
            return [replace(finding, level="failed") if quality.verdict == "failed" else finding]
        case "hand_eye":
            return [_with_advice(name, f"{without_advice} {_describe_mount_errors(scene)}")]

    point = POINT_IN_SENTENCE.search(sentence)
    if point:
        x, y, z = map(float, point.groups())
        return [_at_point(scene, name, sentence, (x, y, z))]
    return [_with_advice(name, without_advice)]


def _explain_movement(scene: SceneFolder) -> ExplainedFinding:
    change = scene.quality.change
    earlier_ids = [frame_id for frame_id in scene.ids if frame_id < change.frame]
    before_and_after = [*earlier_ids[-1:], change.frame]
    what = f"At about frame {change.frame}, {change.area_mm2:.0f} mm² of surface came or went."
    return replace(_with_advice("moved", what, before_and_after), point=change.place)


def _explain_poses(scene: SceneFolder) -> Iterator[ExplainedFinding]:
    """For each camera with too many stray poses, say whether it was bumped once or is loose."""
    for camera in sorted(set(scene.cameras.values())):
        frames = {frame_id: frame for frame_id, frame in scene.quality.frames.items() if frame.camera == camera}
        strays = {frame_id: frame for frame_id, frame in frames.items() if frame.is_stray}
        if len(strays) <= MAX_STRAY_SHARE * len(frames):
            continue
        shift = find_mount_shift(scene, camera)
        if shift:
            what = (
                f"{camera} moved on its mount between frames {shift.last_before} and {shift.first_after}, by "
                f"{shift.shift_mm:.1f} mm and {shift.turn_deg:.1f}°. That is {shift.at_parts_mm:.0f} mm at the parts."
            )
            yield _with_advice("bump", what, shift.displaced)
        else:
            max_shift_mm = max(frame.shift_mm for frame in strays.values())
            max_turn_deg = max(frame.turn_deg for frame in strays.values())
            what = (
                f"{len(strays)} of the {len(frames)} poses of {camera} are off, by up to "
                f"{max_shift_mm:.1f} mm and {max_turn_deg:.1f}°. "
                "No single bump explains that, but a loose mount or poor kinematics would."
            )
            furthest_first = sorted(strays, key=lambda frame_id: -strays[frame_id].shift_mm)
            yield _with_advice("poses", what, furthest_first)


def _describe_mount_errors(scene: SceneFolder) -> str:
    errors = scene.quality.hand_eye.items()
    sizes = (f"{camera} by {error.shift_mm:.1f} mm and {error.turn_deg:.2f}°" for camera, error in errors)
    return f"Registration moved {', '.join(sizes)}."


def _describe_frame_faults(scene: SceneFolder) -> str:
    ids_by_fault = defaultdict(list)
    for frame_id, fault in sorted(scene.quality.frame_faults.items()):
        ids_by_fault[fault].append(str(frame_id))
    sentences = []
    for fault, ids in ids_by_fault.items():
        noun = "Frames" if len(ids) > 1 else "Frame"
        sentences.append(f"{noun} {', '.join(ids)}: {fault}.")
    return " ".join(sentences)


def _frames_by_largest(scene: SceneFolder, measure: Callable[[FrameMeasures], float]) -> list[int]:
    frames = scene.quality.frames
    return sorted(frames, key=lambda frame_id: -measure(frames[frame_id]))


def _at_point(scene: SceneFolder, name: str, what: str, point: Point) -> ExplainedFinding:
    """Make a finding about one place, with the frame that shows that place best."""
    best_frame = frames_facing(scene, point)[:1]
    return replace(_with_advice(name, what, best_frame), point=point)


def _with_advice(name: str, what: str, frames: Sequence[int] = ()) -> ExplainedFinding:
    advice = ADVICE.get(name, UNKNOWN)
    return ExplainedFinding(**advice._asdict(), what=what, frames=frames, point=None)
