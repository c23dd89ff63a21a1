"""What a bag, a scene or a dataset holds, and whether it is usable."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from bidcd.bags.index import BagIndex
from bidcd.bags.storage import Storage, is_bag
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.recordings import Recording, open_recording, open_scene, recording_name
from bidcd.recordings.checked_bag import CheckedBag, open_bag
from bidcd.review.statistics import statistics
from bidcd.review.summary import listed, summarise
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scenes.splits import split_of

MOTIONS = {"shots": "single shots", "rests": "taken where the arm rests", "sweep": "keyframes of a sweep"}


def describe(path: Path, cell: Cell | None = None) -> str:
    """Raises, with what was found, if the recording cannot be used."""
    if is_bag(path):
        return _describe_bag(path, cell)
    recording = open_recording(path, cell)
    if (scene := recording.layers) is None:
        return f"{path}: {len(recording)} frames; usable for {_uses_unless_faulty(recording)}"
    facts = {
        "Cameras": ", ".join(sorted({record.camera for record in scene.records.values()})),
        "Layers": ", ".join(layer for layer in Layer if scene.has(layer)),
        "Split": split_of(recording_name(path)),
        "Usable for": _uses(scene),
    }
    return listed(summarise(scene) if scene.verdict else f"{path}: {len(scene)} frames", facts)


def describe_briefly(path: Path, cell: Cell | None = None) -> str:
    if (scene := open_scene(path)) is None:
        if not is_bag(path):
            return describe(path, cell)  # which also says what is wrong with it
        checked = open_bag(BagIndex(Storage(path)), cell)
        bag = checked.bag
        return f"{path}: {len(bag)} frames, {MOTIONS[bag.motion]}; usable for {_uses_unless_faulty(checked)}"
    state = "".join(f"{word}, " for word in (scene.verdict, scene.curation.decision) if word)
    return f"{path}: {len(scene)} frames, {state}{split_of(recording_name(path))} split; usable for {_uses(scene)}"


def describe_dataset(paths: Sequence[Path]) -> str:
    """Empty unless some are results of `bidcd gt`."""
    fused = [scene for path in paths if SceneFolder.is_at(path) and (scene := SceneFolder(path)).verdict]
    return listed("Ground truth", statistics(fused)) if fused else ""


def _describe_bag(path: Path, cell: Cell | None) -> str:
    bag_index = BagIndex(Storage(path))
    files = bag_index.storage.files
    heading = f"{path}: {sum(file.stat().st_size for file in files) / 1e6:.1f} MB in {len(files)} file(s)"
    topics = listed(heading, {topic: f"{count} × {kind}" for (topic, kind), count in sorted(bag_index.counts.items())})
    try:
        checked = open_bag(bag_index, cell)
    except BidcdError as error:
        raise BidcdError(f"{error}\n{topics}") from None
    bag = checked.bag
    frames, facts = Counter(burst[0].camera for burst in bag.bursts), {}
    for name, camera in bag.cameras.items():
        size, alignment = camera.colour_lens.intrinsics, "aligned" if camera.is_aligned else "to be aligned"
        facts[f"Camera {name}"] = (
            f"{frames[name]} frames, {size.width}×{size.height}, {camera.colour.encoding}; "
            f"depth {camera.depth.encoding} in units of {camera.depth_unit_mm:g} mm, {alignment}"
        )
    facts |= {
        "Frames": f"{len(bag)}, {MOTIONS[bag.motion]}",
        "Base frame": bag.base_frame or "none",
        "Usable for": _uses_unless_faulty(checked),
    }
    return listed(topics + "\n", facts)


def _uses_unless_faulty(recording: Recording | CheckedBag) -> str:
    return f"complete only. {recording.why_not_fusable}" if recording.why_not_fusable else "complete, gt, train"


def _uses(frames: SceneFolder) -> str:
    for layer, frame_id in product((Layer.RGB, Layer.DEPTH), frames.ids):
        frames.require(layer, frame_id)
    is_posed = all(record.base_from_camera is not None for record in frames.records.values())
    has_truth = frames.has(Layer.DEPTH_GT) or frames.has(Layer.DEPTH_TRUE)
    can = {"complete": True, "gt": is_posed, "train": (is_posed or has_truth) and bool(frames.usable_ids)}
    return ", ".join(use for use, is_possible in can.items() if is_possible)
