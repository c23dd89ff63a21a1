"""What a bag, a scene or a dataset holds, and whether it is usable."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from bidcd.bags.bag import Bag
from bidcd.bags.storage import Storage, is_bag
from bidcd.bags.survey import Survey
from bidcd.errors import BidcdError
from bidcd.recordings import open_recording, open_scene, recording_name
from bidcd.review.statistics import statistics
from bidcd.review.summary import listed, summarise
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scenes.splits import split_of

MOTIONS = {"shots": "single shots", "rests": "taken where the arm rests", "sweep": "keyframes of a sweep"}


def describe(path: Path) -> str:
    """Raises, with what was found, if the recording cannot be used."""
    if is_bag(path):
        return _describe_bag(path)
    scene = open_recording(path).layers
    assert scene is not None
    facts = {
        "Cameras": ", ".join(sorted({record.camera for record in scene.records.values()})),
        "Layers": ", ".join(layer for layer in Layer if scene.has(layer)),
        "Split": split_of(recording_name(path)),
        "Usable for": _uses(scene),
    }
    return listed(summarise(scene) if scene.verdict else f"{path}: {len(scene)} frames", facts)


def describe_briefly(path: Path) -> str:
    if (scene := open_scene(path)) is None:
        if not is_bag(path):
            return describe(path)  # which says what is wrong with it
        bag = Bag(path)
        return f"{path}: {len(bag)} frames, {MOTIONS[bag.motion]}; usable for {_uses_of_bag(bag)}"
    state = "".join(f"{word}, " for word in (scene.verdict, scene.curation.decision) if word)
    return f"{path}: {len(scene)} frames, {state}{split_of(recording_name(path))} split; usable for {_uses(scene)}"


def describe_dataset(paths: Sequence[Path]) -> str:
    """Empty unless some are results of `bidcd gt`."""
    fused = [scene for path in paths if SceneFolder.is_at(path) and (scene := SceneFolder(path)).verdict]
    return listed("Ground truth", statistics(fused)) if fused else ""


def _describe_bag(path: Path) -> str:
    survey = Survey(Storage(path))
    files = survey.storage.files
    heading = f"{path}: {sum(file.stat().st_size for file in files) / 1e6:.1f} MB in {len(files)} file(s)"
    topics = listed(heading, {topic: f"{count} × {kind}" for (topic, kind), count in sorted(survey.counts.items())})
    try:
        bag = Bag(path, survey=survey)
    except BidcdError as error:
        raise BidcdError(f"{error}\n{topics}") from None
    frames, facts = Counter(burst[0].camera for burst in bag.bursts), {}
    for name, camera in bag.cameras.items():
        size, alignment = camera.colour_lens.intrinsics, "aligned" if camera.is_aligned else "to be aligned"
        facts[f"Camera {name}"] = (
            f"{frames[name]} frames, {size.width}×{size.height}, {camera.colour.encoding}; "
            f"depth {camera.depth.encoding}, {alignment}"
        )
    facts |= {
        "Frames": f"{len(bag)}, {MOTIONS[bag.motion]}",
        "Base frame": bag.base_frame or "none: the bag has no tf",
        "Usable for": _uses_of_bag(bag),
    }
    return listed(topics + "\n", facts)


def _uses_of_bag(bag: Bag) -> str:
    return "complete, gt, train" if bag.base_frame else "complete"


def _uses(frames: SceneFolder) -> str:
    for layer, frame_id in product((Layer.RGB, Layer.DEPTH), frames.ids):
        frames.require(layer, frame_id)
    is_posed = all(record.base_from_camera is not None for record in frames.records.values())
    has_truth = frames.has(Layer.DEPTH_GT) or frames.has(Layer.DEPTH_TRUE)
    can = {"complete": True, "gt": is_posed, "train": (is_posed or has_truth) and bool(frames.usable_ids)}
    return ", ".join(use for use, is_possible in can.items() if is_possible)
