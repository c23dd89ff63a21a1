"""The two generators, as networks that can be stored and exported."""

from typing import Any, ClassVar

import numpy as np

from bidcd.adaptation import inputs
from bidcd.adaptation.cut import inputs as cut_inputs
from bidcd.adaptation.cut.networks import CutGenerator
from bidcd.adaptation.disparity import FOCAL_PX
from bidcd.adaptation.generator import MixtureGenerator
from bidcd.adaptation.limits import CameraLimits
from bidcd.adaptation.mixture import Draw
from bidcd.adaptation.window import CropWindow
from bidcd.geometry.arrays import Array
from bidcd.learning.network import StoredNetwork, example_frame


class AdaptationNetwork(StoredNetwork):
    """The mixture generator. `new` and `load` give CUT's generator too."""

    ARCHITECTURES = inputs.ARCHITECTURE, cut_inputs.ARCHITECTURE
    OUTPUTS: ClassVar[tuple[str, ...]] = Draw._fields

    @classmethod
    def new(cls, architecture: str, **options: Any) -> "AdaptationNetwork":
        if architecture == cut_inputs.ARCHITECTURE:
            return _CutNetwork(architecture, options, CutGenerator(**options))
        return cls(architecture, options, MixtureGenerator())

    def example(self, rows: int, columns: int) -> dict[str, Array]:
        frame = inputs.MixtureFrame.of(*example_frame(rows, columns), FOCAL_PX, CameraLimits())
        return frame.inputs(CropWindow(0, 0, rows, columns), np.random.default_rng(0))


class _CutNetwork(AdaptationNetwork):
    OUTPUTS = "change", "hole"

    def example(self, rows: int, columns: int) -> dict[str, Array]:
        frame = cut_inputs.CutFrame(*example_frame(rows, columns), FOCAL_PX)
        return frame.inputs(CropWindow(0, 0, rows, columns), np.random.default_rng(0))
