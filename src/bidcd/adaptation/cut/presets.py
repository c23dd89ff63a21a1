"""The sizes in which CUT can be trained."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class CutPreset:
    """The networks' sizes and the training settings. The defaults are CUT's own."""

    width: int = 64  # of the generator's first layer
    blocks: int = 9
    lean: bool = False  # strides for blurred subsampling, small kernels, skip connections and no normalisation
    discriminator_width: int = 64
    projection_width: int = 256
    patches: int = 256
    contrast_weight: float = 1.0
    batch_size: int = 1
    crop: tuple[int, int] = 256, 256
    learning_rate: float = 2e-4


PRESETS = {
    "paper": CutPreset(),
    "compact": CutPreset(
        width=16,
        blocks=3,
        lean=True,
        discriminator_width=24,
        projection_width=64,
        patches=64,
        contrast_weight=0.05,
        batch_size=4,
        crop=(96, 96),
        learning_rate=6e-4,
    ),
}
