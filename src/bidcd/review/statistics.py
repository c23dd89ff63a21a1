"""A dataset in figures, like the paper's Table 1 and Figure 3. It reads no images."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.transforms import spherical
from bidcd.recordings import recording_name
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.quality import FrameMeasures
from bidcd.scenes.splits import split_of

VIEWPOINT_TITLES = "Distance, mm", "Elevation, °", "Azimuth, °"


def dataset_statistics(scenes: Sequence[SceneFolder]) -> dict[str, str]:
    """Describe scenes that `bidcd gt` made, as lines of text by their titles."""
    return _counts(scenes) | _viewpoint_ranges(scenes) | _holes(scenes) | _hand_eye_errors(scenes)


def _counts(scenes: Sequence[SceneFolder]) -> dict[str, str]:
    verdicts = Counter(scene.verdict for scene in scenes)
    by_verdict = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    frame_counts = [len(scene) for scene in scenes]
    usable_count = sum(len(scene.usable_ids) for scene in scenes)
    per_scene = f"{np.mean(frame_counts):.1f} ± {np.std(frame_counts):.1f} a scene"
    splits = Counter(split_of(recording_name(scene.path)) for scene in scenes if scene.usable_ids)
    return {
        "Scenes": f"{len(scenes)}: {by_verdict}",
        "Frames": f"{sum(frame_counts)}, of which {usable_count} are usable; {per_scene}",
        "Usable scenes": ", ".join(f"{splits[split]} {split}" for split in ("train", "validation", "test")),
    }


def _viewpoint_ranges(scenes: Sequence[SceneFolder]) -> dict[str, str]:
    viewpoints = np.vstack([_viewpoints(scene) for scene in scenes])
    lows, highs = np.nanpercentile(viewpoints, (10, 90), axis=0)
    return {
        title: f"{low:.1f} to {high:.1f} (10th to 90th percentile)"
        for title, low, high in zip(VIEWPOINT_TITLES, lows, highs, strict=True)
    }


def _viewpoints(scene: SceneFolder) -> Array:
    """Give a row for each frame: its distance along the view axis, and that axis's elevation and azimuth."""
    poses = np.array([record.base_from_camera for record in scene.records.values()])
    towards_cameras = -poses[:, :3, 2]  # in the base frame
    _, elevations, azimuths = spherical(towards_cameras).T
    distances_mm = [1000 * frame.distance if frame.distance else np.nan for frame in scene.quality.frames.values()]
    return np.column_stack([distances_mm, np.degrees(elevations), np.degrees(azimuths)])


def _holes(scenes: Sequence[SceneFolder]) -> dict[str, str]:
    frames_by_preset = defaultdict[str, list[FrameMeasures]](list)
    for scene in scenes:
        frames_by_preset[str(scene.info.preset)] += scene.quality.frames.values()
    lines = {}
    for preset, frames in sorted(frames_by_preset.items()):
        raw_inner = np.mean([frame.raw_holes for frame in frames])
        truth_inner = np.mean([frame.inner_holes for frame in frames])
        truth_all = np.mean([frame.holes for frame in frames])
        lines[f"Holes, {preset}"] = (
            f"{raw_inner:.1%} raw, inner; {truth_inner:.1%} ground truth, inner; {truth_all:.1%} ground truth, all"
        )
    return lines


def _hand_eye_errors(scenes: Sequence[SceneFolder]) -> dict[str, str]:
    errors_by_camera = defaultdict(list)
    for scene in scenes:
        for camera, error in scene.quality.hand_eye.items():
            errors_by_camera[camera].append([error.xyz_mm, error.rotation_deg])
    lines = {}
    for camera, errors in sorted(errors_by_camera.items()):
        medians = np.median(errors, axis=0).round(2) + 0.0  # adding zero turns -0.0 into 0.0
        shift_mm, turn_deg = medians.tolist()
        lines[f"Hand-eye, {camera}"] = f"off by {shift_mm} mm and {turn_deg}° along its x, y and z (median)"
    return lines
