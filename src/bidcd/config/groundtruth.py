"""Settings of ground truth. The paper gives no thresholds; these are ours."""

from typing import Literal, Self, TypeAlias

from pydantic import Field

from bidcd.config.settings import Section

Preset: TypeAlias = Literal["lenient", "strict"]
Method: TypeAlias = Literal["outlines", "paper"]  # "outlines" adds a visual hull from colour to the paper's method


class GroundTruthSettings(Section):
    """The thresholds of ground truth, whose defaults are the lenient preset.

    Lengths are metres. Sizes in pixels are for an image 1280 wide, and scale with its width.
    """

    method: Method = "outlines"

    # Filtering depth: the paper's Algorithm 1
    workspace_margin: float = Field(0.02, ge=0, le=1)
    erosion_px: int = Field(1, ge=0, le=20)
    opening_px: int = Field(1, ge=0, le=20)
    min_blob_px: int = Field(200, ge=0)
    grid_cell_px: int = Field(40, ge=4)
    max_cell_deviation: float = Field(0.25, gt=0, le=5)

    # Registration and fusion: Algorithm 2
    neighbours: int = Field(8, ge=0, le=64)
    max_edge_shift: float = Field(0.06, gt=0, le=1)
    max_edge_turn_deg: float = Field(8.0, gt=0, le=45)
    voxel: float | None = Field(None, ge=0.0002, le=0.05)  # None: about two pixels at the viewing distance
    min_views: int = Field(1, ge=1)
    min_cluster_area: float = Field(1e-4, ge=0, le=1)  # m²

    # Filling holes: Algorithm 3
    fill_radius_px: int = Field(7, ge=0, le=50)
    fill_sigma_px: float = Field(4.0, gt=0)
    fill_sigma_rgb: float = Field(20.0, gt=0)  # on the 0–255 scale

    def on_preset(self, preset: Preset) -> Self:
        """Return these settings with the preset's value for each key that was not set explicitly."""
        if preset not in PRESETS:
            raise ValueError(f"Unknown preset {preset!r}. Choose one of: {', '.join(PRESETS)}.")
        return self.model_validate(PRESETS[preset] | self.model_dump(exclude_unset=True))


PRESETS: dict[Preset, dict[str, float]] = {
    "lenient": {},
    "strict": {
        "erosion_px": 2,
        "opening_px": 3,
        "min_blob_px": 1500,
        "max_cell_deviation": 0.12,
        "max_edge_shift": 0.03,
        "max_edge_turn_deg": 4.0,
        "min_views": 3,
        "min_cluster_area": 5e-4,
        "fill_radius_px": 3,
    },
}
