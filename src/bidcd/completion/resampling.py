"""The steps before and after a network, in PyTorch, so that they can be exported with it.

Serving takes the same steps in `Completer` and `merge`, as compiled loops that are several times as fast.
"""

from itertools import product

import torch
from torch import Tensor, nn

from bidcd.completion.inputs import BLUR_PER_STEP, MOST_BLUR, Feed
from bidcd.completion.merge import (
    EDGE_STEP,
    FAR_BEHIND,
    MAX_ESTIMATE,
    NOISE,
    NOISE_GROWTH,
    READING_MARGIN,
    SURE_READING,
    TRAINED_RANGE,
    Source,
)
from bidcd.learning.grid import MAX_PIXELS, SIDE_MULTIPLE
from bidcd.learning.rgbd import READING_RANGE


class ToGrid(nn.Module):
    """From a camera's frame to a network's `rgb`, `depth` and `focal`, and to the `reading` and `step` for `Merged`."""

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        assert feed.focal_px
        self.focal_px, self.blurs_colour = feed.focal_px, feed.blurs_colour

    def forward(self, rgb: Tensor, raw_depth: Tensor, camera_matrix: Tensor) -> tuple[Tensor, ...]:
        nearest, farthest = READING_RANGE
        reading = torch.where((raw_depth > nearest) & (raw_depth < farthest), raw_depth, 0)
        focal = camera_matrix[0, 0, 0]
        least_step = (torch.ones_like(reading).sum() / MAX_PIXELS).sqrt().clamp(min=1)
        step = torch.maximum(torch.round(2 * focal / self.focal_px) / 2, least_step)
        neighbour = (BLUR_PER_STEP * (step - 1)).clamp(max=MOST_BLUR) * float(self.blurs_colour)
        colour, depth = rgb.float(), reading
        for axis in (2, 3):
            last = rgb.shape[axis] - 1
            picked = _grid_pixels(last, step)
            before, at, after = (colour.index_select(axis, (picked + shift).clamp(0, last)) for shift in (-1, 0, 1))
            colour, depth = at + neighbour * (before + after - 2 * at), depth.index_select(axis, picked)
        return colour.round().to(torch.uint8), depth, (focal / step).view(1, 1), reading, step.view(1)


def _grid_pixels(last: int, step: Tensor) -> Tensor:
    """Give the image's pixel for each of the grid's along one axis. The grid's padding repeats its last."""
    last_cell = torch.floor(last / step)
    padded_count = ((last_cell.long() // SIDE_MULTIPLE + 1) * SIDE_MULTIPLE).item()
    torch._check(padded_count >= SIDE_MULTIPLE)
    return _pixel_of(torch.minimum(torch.arange(padded_count), last_cell), step)


def _pixel_of(cell: Tensor, step: Tensor) -> Tensor:
    return torch.round(cell * step).long()


class Merged(nn.Module):
    """From a network's outputs on its grid to the image's depth, confidence and source."""

    def forward(
        self, rgb: Tensor, reading: Tensor, step: Tensor, estimate: Tensor, logits: Tensor
    ) -> tuple[Tensor, ...]:
        (rows, down), (columns, across) = (_neighbours(side, step) for side in rgb.shape[2:])
        corners = list(product(rows, columns))
        values = [_at(estimate, *corner) for corner in corners]
        upper, lower = torch.lerp(values[0], values[1], across), torch.lerp(values[2], values[3], across)
        blend = torch.lerp(upper, lower, down[:, None])

        colour, around = rgb.float(), torch.cat(values, dim=1)
        colours = (_at(colour, _pixel_of(row, step), _pixel_of(column, step)) for row, column in corners)
        unlike = torch.stack([(theirs - colour).abs().sum(1) for theirs in colours], dim=1)
        most_alike = around.gather(1, unlike.argmin(1, keepdim=True))
        on_edge = around.amax(1, keepdim=True) - around.amin(1, keepdim=True) > EDGE_STEP * blend
        value = torch.where(on_edge, most_alike, blend)

        chances = torch.stack([_at(logits.sigmoid(), *corner) for corner in corners]).amin(0)
        return _keep_right_readings(reading, value, *torch.split(chances, 1, dim=1))


def _neighbours(side: int, step: Tensor) -> tuple[tuple[Tensor, Tensor], Tensor]:
    """Along one axis: the cells before and after each pixel, and how far it is from the first to the second."""
    places = torch.arange(side) / step
    before, after = places.floor(), torch.minimum(places.ceil(), places[-1:].floor())
    return (before.long(), after.long()), places - before


def _at(image: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return image.index_select(2, rows).index_select(3, columns)


def _keep_right_readings(reading: Tensor, value: Tensor, sure: Tensor, sure_of_reading: Tensor) -> tuple[Tensor, ...]:
    agrees = (reading - value).abs() <= NOISE + NOISE_GROWTH * value * value
    is_sure = (sure_of_reading > SURE_READING) & (reading < FAR_BEHIND * value)
    likelier = (sure_of_reading > sure + READING_MARGIN) | is_sure
    kept = (reading > 0) & (agrees | likelier | (value > TRAINED_RANGE))
    in_range = (value < MAX_ESTIMATE) & (reading.amax((2, 3), keepdim=True) > 0)
    changed = torch.where(reading > 0, Source.CORRECTED.value, Source.FILLED.value)
    depth = torch.where(kept, reading, value * in_range)
    confidence = torch.where(kept, torch.maximum(sure_of_reading, sure * agrees), sure * in_range)
    return depth, confidence, torch.where(kept, Source.MEASURED.value, changed * in_range).to(torch.uint8)
