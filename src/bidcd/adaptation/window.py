"""The rectangle of an image that a generator is run on."""

from typing import NamedTuple, Self

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.learning.grid import network_shape, padded


class CropWindow(NamedTuple):
    """A rectangle in pixels, which may reach past the image's bottom and right edges."""

    top: int
    left: int
    rows: int
    columns: int

    @classmethod
    def over(cls, image: Array) -> Self:
        """Cover a whole image, at a size that a network takes."""
        return cls(0, 0, *network_shape(image))

    def strip(self, image: Array) -> Array:
        """Select the window's rows at the image's full width, since a stereo shadow may fall from beside it."""
        return image[self.top : self.top + self.rows]

    def crop_strip(self, strip: Array, repeat_edge: bool = True) -> Array:
        """Cut the window out of a `strip`. Past the image, it holds the image's edge or else zeros."""
        inside = np.ascontiguousarray(strip[:, self.left : self.left + self.columns])
        return padded(inside, self.rows, self.columns, repeat_edge)

    def crop(self, image: Array) -> Array:
        """Cut the window out of a whole image, whose edge is repeated past its end."""
        return self.crop_strip(self.strip(image))
