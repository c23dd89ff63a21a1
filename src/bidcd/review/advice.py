"""The advice for each kind of finding: its title, whether it matters, and what to do."""

from typing import Literal, NamedTuple, TypeAlias

Severity: TypeAlias = Literal["failed", "suspect", "note"]


class Advice(NamedTuple):
    level: Severity
    title: str
    effect: str  # answers "Does it matter?"
    remedy: str  # text between backticks is shown as a command
    picture: str = "raw-error"  # the key in PICTURE_KINDS that shows the fault best


ADVICE = {
    "moved": Advice(
        "failed",
        "Something moved",
        "Yes. Ground truth holds one still scene, so it is wrong at that spot in some of the frames.",
        "Compare the frames before and after. If a part moved, reject the scene and record it again.",
    ),
    "frames": Advice(
        "failed",
        "Too many faulty frames",
        "Yes. Only the worst of them were left out.",
        "Reject those that are spoiled, and accept the scene if the rest look right. Otherwise record it again.",
    ),
    "fragments": Advice(
        "failed",
        "Floating pieces",
        "Yes. They appear in the ground truth as things that are not there.",
        "Look at the mesh. Try the strict preset, or narrow `--workspace` if the pieces lie around the parts.",
    ),
    "segmenter": Advice(
        "failed",
        "Clear parts were not shaped",
        "Yes. Clear parts are missing from the ground truth, or misshapen.",
        "Run `bidcd gt` again where it can download the weights. If no part is clear, accept the scene.",
        "source",
    ),
    "worse_than_raw": Advice(
        "suspect",
        "Worse than raw depth",
        "Yes. A model that learns from it is taught to spoil good readings.",
        "Look for parts that the ground truth lacks or misshapes. If there are any, try the other preset or reject it.",
    ),
    "holes": Advice(
        "suspect",
        "Large holes",
        "Only if they lie on parts. Training skips pixels without ground truth.",
        "Accept the scene if the parts are whole. Otherwise record it again, with views from more sides.",
        "source",
    ),
    "unshaped": Advice(
        "suspect",
        "A clear part may be missing",
        "Yes, if a part stands there: the ground truth shows what is behind it.",
        "Look at that place in colour. If it holds a part, reject the scene, or give its CAD model with `--parts`.",
        "source",
    ),
    "mouth": Advice(
        "suspect",
        "A clear part may be open",
        "Only if it is open: the ground truth then has a lid that is not there.",
        "Look at its top in colour. If it is open, reject the scene, or give its CAD model with `--parts`.",
        "source",
    ),
    "poses": Advice(
        "suspect",
        "Bumped or loose camera",
        "Little for this scene, whose poses were corrected. Live depth has no such correction.",
        "Check the mount for play, and that the arm is at rest in each view. "
        "Accept the scene if these frames' differences are as small as the others'.",
    ),
    "bump": Advice(
        "suspect",
        "A camera was bumped",
        "Little for this scene, whose poses were corrected. Live depth and later scenes start from a wrong mount.",
        "Tighten the mount and run `bidcd calibrate`. "
        "Accept the scene if these frames' differences are as small as the others'.",
    ),
    "hand_eye": Advice(
        "suspect",
        "A mount is off",
        "Not for this scene, whose poses were corrected. Live depth is misplaced by that much.",
        "Run `bidcd calibrate`. This is no reason to reject the scene.",
    ),
    "depth_scale": Advice(
        "suspect",
        "Wrong depth scale",
        "Not for this scene, whose depth was corrected. Live depth is still off.",
        "Run `bidcd calibrate`. This is no reason to reject the scene.",
        "correction",
    ),
    "depth_tilt": Advice(
        "suspect",
        "Tilted depth",
        "Not for this scene, whose depth was corrected. Live depth is still tilted.",
        "Run `bidcd calibrate`. This is no reason to reject the scene.",
        "correction",
    ),
    "faulty_frames": Advice(
        "note",
        "Faulty frames",
        "No. Training leaves them out, unless you keep them.",
        "Keep a frame if its ground truth looks right.",
    ),
    "unsure": Advice(
        "note",
        "A CAD model was not placed",
        "Little. The fused surface was kept there, which is less exact.",
        "Check that the CAD file is that of the real part.",
        "source",
    ),
    "lapsed": Advice(
        "note",
        "A decision has lapsed",
        "Yes. Until you decide, the automatic verdict says whether the scene is used.",
        "Look at the scene as it is now, and decide again.",
    ),
}

# For a finding that a later release, or a user, has added.
UNKNOWN = Advice("suspect", "Another finding", "This release cannot tell.", "Look through the frames, and decide.")
