"""Which of a recording's images completion starts from, and which it is measured against."""

from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Depth
from bidcd.geometry.frame import Frame
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer


def corrected_depth(frame: Frame, cell: Cell | None) -> Depth:
    return frame.corrected(cell.depth_correction(frame.camera)).depth if cell else frame.depth


def truth_layer(scene: SceneFolder, *, prefer_exact: bool) -> Layer:
    """A simulated scene that went through `bidcd gt` has both: it trains as a real one would, and is scored exactly."""
    for layer in (Layer.DEPTH_TRUE, Layer.DEPTH_GT)[:: 1 if prefer_exact else -1]:
        if scene.has(layer):
            return layer
    raise BidcdError(f"{scene.path} has neither depth_gt nor depth_true. Run bidcd gt on it first.")
