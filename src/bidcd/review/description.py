"""The text of `bidcd info`: what a bag, a scene or a dataset holds, and which commands can use it."""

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
from bidcd.review.statistics import dataset_statistics
from bidcd.review.summary import format_facts, summarise
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scenes.splits import split_of

MOTIONS = {"shots": "single shots", "rests": "taken where the arm rests", "sweep": "keyframes of a sweep"}


def describe(path: Path, cell: Cell | None = None) -> str:
    """Describe a recording in several lines. If it cannot be used, raise an error that says what was found."""
    if is_bag(path):
        return _describe_bag(path, cell)
    recording = open_recording(path, cell)
    scene = recording.layers
    if scene is None:
        return f"{path}: {len(recording)} frames; usable for {_commands_for_recording(recording)}"
    facts = {
        "Cameras": ", ".join(sorted({record.camera for record in scene.records.values()})),
        "Layers": ", ".join(layer for layer in Layer if scene.has(layer)),
        "Split": split_of(recording_name(path)),
        "Usable for": _commands_for_scene(scene),
    }
    heading = summarise(scene) if scene.verdict else f"{path}: {len(scene)} frames"
    return format_facts(heading, facts)


def describe_briefly(path: Path, cell: Cell | None = None) -> str:
    """Describe a recording in one line."""
    scene = open_scene(path)
    if scene is not None:
        split = split_of(recording_name(path))
        facts = [f"{len(scene)} frames", scene.verdict, scene.curation.decision, f"{split} split"]
        return f"{path}: {', '.join(filter(None, facts))}; usable for {_commands_for_scene(scene)}"
    if is_bag(path):
        checked = open_bag(BagIndex(Storage(path)), cell)
        bag = checked.bag
        return f"{path}: {len(bag)} frames, {MOTIONS[bag.motion]}; usable for {_commands_for_recording(checked)}"
    return describe(path, cell)  # it is an image folder, or else this says what is wrong with it


def describe_dataset(paths: Sequence[Path]) -> str:
    """Give the statistics of those paths that are results of `bidcd gt`, or no text if there are none."""
    scenes = (SceneFolder(path) for path in paths if SceneFolder.is_at(path))
    fused = [scene for scene in scenes if scene.verdict]
    return format_facts("Ground truth", dataset_statistics(fused)) if fused else ""


def _describe_bag(path: Path, cell: Cell | None) -> str:
    bag_index = BagIndex(Storage(path))
    topics = _describe_topics(path, bag_index)
    try:
        checked = open_bag(bag_index, cell)
    except BidcdError as error:
        raise BidcdError(f"{error}\n{topics}") from None

    bag = checked.bag
    frame_counts = Counter(burst[0].camera for burst in bag.bursts)
    facts = {}
    for name, camera in bag.cameras.items():
        intrinsics = camera.colour_lens.intrinsics
        alignment = "aligned" if camera.is_aligned else "to be aligned"
        facts[f"Camera {name}"] = (
            f"{frame_counts[name]} frames, {intrinsics.width}×{intrinsics.height}, {camera.colour.encoding}; "
            f"depth {camera.depth.encoding} in units of {camera.depth_unit_mm:g} mm, {alignment}"
        )
    facts["Frames"] = f"{len(bag)}, {MOTIONS[bag.motion]}"
    facts["Base frame"] = bag.base_frame or "none"
    facts["Usable for"] = _commands_for_recording(checked)
    return format_facts(topics + "\n", facts)


def _describe_topics(path: Path, bag_index: BagIndex) -> str:
    files = bag_index.storage.files
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    topics = {}
    for (topic, message_type), count in sorted(bag_index.counts.items()):
        topics[topic] = f"{count} × {message_type}"
    return format_facts(f"{path}: {megabytes:.1f} MB in {len(files)} file(s)", topics)


def _commands_for_recording(recording: Recording | CheckedBag) -> str:
    """List the commands that can use a bag or an image folder."""
    if recording.why_not_fusable:
        return f"complete only. {recording.why_not_fusable}"
    return "complete, gt, train"


def _commands_for_scene(scene: SceneFolder) -> str:
    """List the commands that can use a scene folder. Raise if it lacks a colour or depth image, which all need."""
    for layer, frame_id in product((Layer.RGB, Layer.DEPTH), scene.ids):
        scene.require(layer, frame_id)
    has_poses = all(record.base_from_camera is not None for record in scene.records.values())
    has_truth = scene.has(Layer.DEPTH_GT) or scene.has(Layer.DEPTH_TRUE)

    commands = ["complete"]
    if has_poses:
        commands.append("gt")
    if (has_poses or has_truth) and scene.usable_ids:
        commands.append("train")
    return ", ".join(commands)
