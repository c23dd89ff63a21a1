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

HOLES = {"raw_holes": "raw, inner", "inner_holes": "ground truth, inner", "holes": "ground truth, all"}


def statistics(scenes: Sequence[SceneFolder]) -> dict[str, str]:
    """Facts by name, about scenes that `bidcd gt` made."""
    sizes, verdicts = [len(scene) for scene in scenes], Counter(scene.verdict for scene in scenes)
    splits = Counter(split_of(recording_name(scene.path)) for scene in scenes if scene.usable_ids)
    facts = {
        "Scenes": f"{len(scenes)}: " + ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()),
        "Frames": f"{sum(sizes)}, of which {sum(len(scene.usable_ids) for scene in scenes)} are usable; "
        f"{np.mean(sizes):.1f} ± {np.std(sizes):.1f} a scene",
        "Usable scenes": ", ".join(f"{splits[split]} {split}" for split in ("train", "validation", "test")),
    }
    ranges = np.nanpercentile(np.vstack([*map(_viewpoints, scenes)]), (10, 90), axis=0).T
    for name, (low, high) in zip(("Distance, mm", "Elevation, °", "Azimuth, °"), ranges, strict=True):
        facts[name] = f"{low:.1f} to {high:.1f} (10th to 90th percentile)"
    frames, mounts = defaultdict[str, list[FrameMeasures]](list), defaultdict(list)
    for scene in scenes:
        frames[str(scene.info.preset)] += scene.quality.frames.values()
        for camera, error in scene.quality.hand_eye.items():
            mounts[camera].append([*error.xyz_mm, *error.rotation_deg])
    for preset, own in sorted(frames.items()):
        shares = (f"{np.mean([getattr(frame, key) for frame in own]):.1%} {title}" for key, title in HOLES.items())
        facts[f"Holes, {preset}"] = "; ".join(shares)
    for camera, errors in sorted(mounts.items()):
        shift, turn = (np.median(errors, axis=0).round(2) + 0.0).reshape(2, 3).tolist()
        facts[f"Hand-eye, {camera}"] = f"off by {shift} mm and {turn}° along its x, y and z (median)"
    return facts


def _viewpoints(scene: SceneFolder) -> Array:
    """By frame: distance along the view axis, and that axis's elevation and azimuth in the base frame."""
    poses = np.array([record.base_from_camera for record in scene.records.values()])
    distances = [1000 * frame.distance or np.nan for frame in scene.quality.frames.values()]
    return np.column_stack([distances, np.degrees(spherical(-poses[:, :3, 2])[:, 1:])])
