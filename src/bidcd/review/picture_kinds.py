"""The pictures that a frame can be shown as, and their colours. The page and the report paint them alike."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import cv2
import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.scenes.layout import TruthSource


class PictureKind(NamedTuple):
    title: str
    style: Literal["colour", "depth", "height", "difference", "source"]
    layers: tuple[str, ...]  # by their names in `layers.py`. A difference is the first minus the second
    meaning: str


PICTURE_KINDS = {
    "colour": PictureKind("Colour", "colour", ("colour",), "The camera's colour image."),
    "raw": PictureKind("Raw", "depth", ("raw",), "The camera's depth, with its depth correction applied."),
    "cleaned": PictureKind("Cleaned", "depth", ("cleaned",), "Raw depth without the readings that were filtered out."),
    "truth": PictureKind("Ground truth", "depth", ("truth",), "The fused scene, seen from this frame's pose."),
    "height": PictureKind(
        "Ground truth, as height", "height", ("truth",), "Its z in the base frame, so that a level table is one colour."
    ),
    "completed": PictureKind("Completed", "depth", ("completed",), "What the network made of this frame alone."),
    "exact": PictureKind("Known truth", "depth", ("exact",), "The exact depth that came with the scene."),
    "other": PictureKind("Other result", "depth", ("other",), "The ground truth that the other preset gives."),
    "source": PictureKind("Source of truth", "source", ("source",), "What each pixel of ground truth rests on."),
    "raw-error": PictureKind(
        "Raw − ground truth",
        "difference",
        ("raw", "truth"),
        "Patches on shiny parts are the camera's faults. A whole part or a whole frame in one colour is a fault of "
        "the ground truth or the pose.",
    ),
    "completed-error": PictureKind(
        "Completed − ground truth", "difference", ("completed", "truth"), "How far the network is from ground truth."
    ),
    "truth-error": PictureKind(
        "Ground truth − known truth", "difference", ("truth", "exact"), "How far ground truth is from the exact depth."
    ),
    "other-change": PictureKind(
        "Other − this result", "difference", ("other", "truth"), "What the other preset changes in the ground truth."
    ),
    "correction": PictureKind(
        "Depth correction", "difference", ("raw", "reading"), "What was added to the camera's readings."
    ),
}

SOURCES = {  # a label and an RGB colour for each source of ground truth
    TruthSource.MEASURED: ("measured", (170, 182, 196)),
    TruthSource.INFERRED: ("inferred", (255, 176, 46)),
    TruthSource.CAD: ("CAD", (56, 170, 255)),
    TruthSource.NONE: ("none", (0, 0, 0)),
}
MISSING_COLOUR = 96, 72, 128  # in a difference, where only the second depth has a value
DIFFERENCE_LIMITS_MM = 5, 10, 20, 50  # a scale ends at the first that holds `DIFFERENCE_SHARE` of the pixels
DIFFERENCE_SHARE = 0.97


def kinds_showing(layers: Collection[str]) -> dict[str, PictureKind]:
    """Choose the pictures that can be made of these layers."""
    return {name: kind for name, kind in PICTURE_KINDS.items() if set(kind.layers) <= set(layers)}


def depth_colours() -> Array:
    """Make the colour map for depth: (256, 3) uint8 RGB, from near to far."""
    shades = np.linspace(20, 225, 256).astype(np.uint8)  # the ends of Turbo are too near to black, which is a hole
    bgr = cv2.applyColorMap(shades, cv2.COLORMAP_TURBO).reshape(256, 3)
    return np.asarray(bgr[:, ::-1])


def difference_colours() -> Array:
    """Make the colour map for differences: (256, 3) uint8 RGB, from blue (nearer) through grey to red (further)."""
    stops = np.array([(20, 90, 255), (110, 180, 250), (205, 208, 212), (255, 160, 90), (240, 40, 30)])
    stop_indices = np.linspace(0, 255, len(stops))
    channels = [np.interp(range(256), stop_indices, channel) for channel in stops.T]
    return np.column_stack(channels).astype(np.uint8)
