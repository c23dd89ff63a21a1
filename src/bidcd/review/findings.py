"""What is wrong with a scene and where, with advice. The page and the report both show these."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bidcd.geometry.transforms import invert, transform_points
from bidcd.review.advice import ADVICE, UNKNOWN, Level
from bidcd.review.bumps import find_bump
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.placed_parts import Point
from bidcd.scenes.quality import MAX_STRAY_SHARE, FrameMeasures

LEVELS = "failed", "suspect", "note"
EXAMPLE_FRAMES = 3  # for a fault that all frames have to some degree
PLACE = re.compile(r"\((-?\d+\.\d+), (-?\d+\.\d+), (-?\d+\.\d+)\) m")  # as a finding's sentence gives it
SAID_BY_ADVICE = re.compile(r" (It is corrected here, .*|Run bidcd calibrate\.)$")


@dataclass(frozen=True)
class Finding:
    """The answers to a reviewer's questions: what is wrong, where, does it matter, and what should I do?"""

    level: Level
    title: str
    what: str
    effect: str
    remedy: str
    picture: str
    frames: Sequence[int]
    point: Point | None  # metres in the base frame


def findings_of(scene: SceneFolder) -> list[Finding]:
    """Explain all that the quality check and the placing of parts noticed, gravest first."""
    quality = scene.quality
    findings = [finding for name, sentence in quality.findings.items() for finding in _explain(scene, name, sentence)]
    if quality.frame_faults and "frames" not in quality.findings:
        findings.append(_finding("faulty_frames", _frame_faults(scene), list(quality.frame_faults)))
    for part in scene.info.known_parts.unsure if scene.info.known_parts else ():
        findings.append(_finding_at(scene, "unsure", f"{part} nearly fits, but {part.reason}.", part.centre))
    if scene.curation.lapsed:
        findings.append(_finding("lapsed", " ".join(scene.curation.lapsed)))
    return sorted(findings, key=lambda finding: LEVELS.index(finding.level))


def worst_first(scene: SceneFolder, findings: Sequence[Finding]) -> list[int]:
    """Order the frames: those that findings name, and then those whose depth is least confirmed."""
    named = [frame_id for finding in findings for frame_id in finding.frames]
    ranked = dict.fromkeys([*named, *_largest(scene, lambda frame: -frame.agreement), *scene.ids])
    return [frame_id for frame_id in ranked if frame_id in scene.records]


def frames_facing(scene: SceneFolder, point: Point) -> list[int]:
    """Order the frames by how near the middle of their image a point in the base frame is."""

    def alignment(frame_id: int) -> float:
        seen = transform_points(invert(np.asarray(scene.records[frame_id].base_from_camera)), np.array(point))
        return float(seen[2] / np.linalg.norm(seen))

    return sorted(scene.ids, key=alignment, reverse=True)


def _explain(scene: SceneFolder, name: str, sentence: str) -> Iterator[Finding]:
    quality = scene.quality
    match name:
        case "poses":
            yield from list(_pose_findings(scene)) or [_finding(name, sentence)]
        case "moved":
            yield _moved(scene)
        case "frames":
            yield _finding(name, f"{sentence} {_frame_faults(scene)}", list(quality.frame_faults))
        case "holes":
            yield _finding(name, sentence, _largest(scene, lambda frame: frame.inner_holes)[:EXAMPLE_FRAMES])
        case "worse_than_raw":
            spoiled = _largest(scene, lambda frame: frame.estimate.spoiled if frame.estimate else 0)
            finding = _finding(name, sentence, spoiled[:EXAMPLE_FRAMES])
            yield replace(finding, level="failed") if quality.verdict == "failed" else finding
        case "hand_eye":
            yield _finding(name, f"{SAID_BY_ADVICE.sub('', sentence)} {_mount_errors(scene)}")
        case _ if place := PLACE.search(sentence):
            x, y, z = map(float, place.groups())
            yield _finding_at(scene, name, sentence, (x, y, z))
        case _:
            yield _finding(name, SAID_BY_ADVICE.sub("", sentence))


def _moved(scene: SceneFolder) -> Finding:
    change = scene.quality.change
    earlier = [frame_id for frame_id in scene.ids if frame_id < change.frame]
    what = f"At about frame {change.frame}, {change.area_mm2:.0f} mm² of surface came or went."
    return replace(_finding("moved", what, [*earlier[-1:], change.frame]), point=change.place)


def _mount_errors(scene: SceneFolder) -> str:
    errors = scene.quality.hand_eye.items()
    sizes = (f"{camera} by {error.shift_mm:.1f} mm and {error.turn_deg:.2f}°" for camera, error in errors)
    return f"Registration moved {', '.join(sizes)}."


def _pose_findings(scene: SceneFolder) -> Iterator[Finding]:
    for camera in sorted(set(scene.cameras.values())):
        own = {frame_id: frame for frame_id, frame in scene.quality.frames.items() if frame.camera == camera}
        strays = {frame_id: frame for frame_id, frame in own.items() if frame.is_stray}
        if len(strays) <= MAX_STRAY_SHARE * len(own):
            continue
        if bump := find_bump(scene, camera):
            what = (
                f"{camera} moved on its mount between frames {bump.last_before} and {bump.first_after}, by "
                f"{bump.shift_mm:.1f} mm and {bump.turn_deg:.1f}°. That is {bump.at_parts_mm:.0f} mm at the parts."
            )
            yield _finding("bump", what, bump.displaced)
        else:
            what = (
                f"{len(strays)} of the {len(own)} poses of {camera} are off, by up to "
                f"{max(frame.shift_mm for frame in strays.values()):.1f} mm and "
                f"{max(frame.turn_deg for frame in strays.values()):.1f}°. "
                "No single bump explains that, but a loose mount or poor kinematics would."
            )
            yield _finding("poses", what, sorted(strays, key=lambda frame_id: -strays[frame_id].shift_mm))


def _frame_faults(scene: SceneFolder) -> str:
    frames = defaultdict(list)
    for frame_id, fault in sorted(scene.quality.frame_faults.items()):
        frames[fault].append(str(frame_id))
    return " ".join(f"Frame{'s' * (len(ids) > 1)} {', '.join(ids)}: {fault}." for fault, ids in frames.items())


def _largest(scene: SceneFolder, measure: Callable[[FrameMeasures], float]) -> list[int]:
    frames = scene.quality.frames
    return sorted(frames, key=lambda frame_id: -measure(frames[frame_id]))


def _finding_at(scene: SceneFolder, name: str, what: str, point: Point) -> Finding:
    return replace(_finding(name, what, frames_facing(scene, point)[:1]), point=point)


def _finding(name: str, what: str, frames: Sequence[int] = ()) -> Finding:
    return Finding(**ADVICE.get(name, UNKNOWN)._asdict(), what=what, frames=frames, point=None)
