"""Where a camera cannot measure whatever the surface: too near, too far, or outside one imager's field of view."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Depth, Mask
from bidcd.learning.rgbd import READING_RANGE

NOTES_KEY = "limits"
PARALLAXES = np.arange(0, 0.15, 0.001)  # metres from the colour imager to a depth imager
BAND_QUANTILE = 0.05  # the share of rows whose first reading may lie within the band
ROW_STEP = 16

# Shares of the disparity search range that must lie to either side of a frame's median.
FAR_HEADROOM = 1 / 4
NEAR_HEADROOM = 1 / 16


class BlindBand(NamedTuple):
    """The blind band along one edge of the image. It is `angle + parallax / depth` focal lengths wide."""

    angle: float = 0.0
    parallax: float = 0.0  # metres

    @classmethod
    def bounding(cls, angles: Array, inverse_depths: Array) -> Self:
        """Fit the edge of the imagers' field to the readings that lie nearest to it, by quantile regression."""
        offsets = angles - PARALLAXES[:, None] * inverse_depths
        intercepts = np.quantile(offsets, BAND_QUANTILE, axis=1)
        residuals = offsets - intercepts[:, None]
        pinball_losses = (residuals * (BAND_QUANTILE - (residuals < 0))).sum(axis=1)
        best = np.argmin(pinball_losses)
        return cls(round(float(intercepts[best]), 4), round(float(PARALLAXES[best]), 3))


@dataclass(frozen=True)
class CameraLimits:
    """A camera's range and blind bands. The range is in 1/m, in which a disparity shift moves both ends alike."""

    inverse_far: float = 0.0
    inverse_near: float = 1 / READING_RANGE[0]
    bands: tuple[BlindBand, ...] = ()  # left, right, top and bottom

    @classmethod
    def in_notes(cls, notes: Mapping[str, Any]) -> Self:
        """Read the limits from a stored model's notes. A model without any has no limits."""
        stored = notes.get(NOTES_KEY, {})
        return replace(cls(**stored), bands=tuple(BlindBand(*band) for band in stored.get("bands", ())))

    def as_notes(self) -> dict[str, Any]:
        return {NOTES_KEY: asdict(self)}

    def with_range(self, near: float, far: float) -> Self:
        """Set the nearest and the farthest reading, in metres. `far` may be infinite."""
        if not READING_RANGE[0] <= near < min(far, READING_RANGE[1]):
            raise BidcdError(f"The range must be the nearest and then the farthest depth in metres, not {near} {far}.")
        return replace(self, inverse_far=1 / far, inverse_near=1 / near)

    def with_bands_of(self, readings: Sequence[tuple[Depth, float]]) -> Self:
        """Measure the blind bands on a camera's depth images, each with its focal length in pixels."""
        angles: list[list[Array]] = [[], [], [], []]
        inverse_depths: list[list[Array]] = [[], [], [], []]
        for depth, focal in readings:
            for edge, image in enumerate(_from_each_edge(depth)):
                rows = image[image.any(axis=1)][::ROW_STEP]
                first = np.argmax(rows > 0, axis=1)
                angles[edge].append(first / focal)
                inverse_depths[edge].append(1 / rows[np.arange(len(rows)), first])
        bands = [
            BlindBand.bounding(np.concatenate(edge_angles), np.concatenate(edge_inverse_depths))
            for edge_angles, edge_inverse_depths in zip(angles, inverse_depths, strict=True)
        ]
        return replace(self, bands=tuple(bands))

    def shifted_to_suit(self, depth: Depth) -> Self:
        """Move the range if most of a frame would be near or past its ends, as a person would set the camera."""
        sampled = depth[::4, ::4]
        if not sampled.any():
            return self
        inverse_median = 1 / float(np.median(sampled[sampled > 0]))
        search_range = self.inverse_near - self.inverse_far
        lowest = self.inverse_far + FAR_HEADROOM * search_range
        highest = self.inverse_near - NEAR_HEADROOM * search_range
        excess = inverse_median - min(max(inverse_median, lowest), highest)
        shift = max(excess, -self.inverse_far)  # the far end stops at infinity
        return replace(self, inverse_far=self.inverse_far + shift, inverse_near=self.inverse_near + shift)

    def in_range(self, depth: Depth) -> Mask:
        return np.asarray((depth * self.inverse_near >= 1) & (depth * self.inverse_far <= 1))

    def outside_blind_bands(self, depth: Depth, focal: float) -> Mask:
        """Find the pixels of a whole image that have a surface, and lie in no blind band."""
        is_outside = depth > 0
        for band, image, flags in zip(self.bands, _from_each_edge(depth), _from_each_edge(is_outside), strict=False):
            widest_angle = band.angle + band.parallax * self.inverse_near
            widest = max(int(focal * widest_angle) + 1, 0)
            angles = (np.arange(image.shape[1], dtype=np.float32)[:widest] + 0.5) / focal
            flags[:, :widest] &= (angles - band.angle) * image[:, :widest] >= band.parallax
        return is_outside


def _from_each_edge(image: Array) -> tuple[Array, ...]:
    """Give views of an image whose rows start at its left, right, top and bottom edge."""
    return image, image[:, ::-1], image.T, image.T[:, ::-1]
