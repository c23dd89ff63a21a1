"""The steps before and after a network, in PyTorch, so that they can be exported with it.

Serving takes the same steps in `Completer` and `merge`, as compiled loops that are several times as fast.
"""

from itertools import product

import torch
from torch import Tensor, nn

from bidcd.completion.inputs import BLUR_PER_STEP, MAX_BLUR, Feed
from bidcd.completion.merge import EDGE_STEP, MAX_ESTIMATE, judge_reading
from bidcd.completion.result import Source
from bidcd.learning.grid import MAX_PIXELS, SIDE_MULTIPLE
from bidcd.learning.rgbd import READING_RANGE


class ToGrid(nn.Module):
    """Subsamples a camera's frame to a network's grid.

    It gives the network's `rgb`, `depth` and `focal`, and then the `reading` and `step` that `FromGrid` needs.
    """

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
        neighbour_weight = (BLUR_PER_STEP * (step - 1)).clamp(max=MAX_BLUR) * float(self.blurs_colour)
        colour, depth = rgb.float(), reading
        for axis in (2, 3):
            last = rgb.shape[axis] - 1
            picked = _grid_pixels(last, step)
            before, at, after = (colour.index_select(axis, (picked + shift).clamp(0, last)) for shift in (-1, 0, 1))
            colour = at + neighbour_weight * (before + after - 2 * at)
            depth = depth.index_select(axis, picked)
        return colour.round().to(torch.uint8), depth, (focal / step).view(1, 1), reading, step.view(1)


def _grid_pixels(last: int, step: Tensor) -> Tensor:
    """Give the image's pixel for each of the grid's along one axis. The grid's padding repeats its last."""
    last_cell = torch.floor(last / step)
    padded_count = ((last_cell.long() // SIDE_MULTIPLE + 1) * SIDE_MULTIPLE).item()
    torch._check(padded_count >= SIDE_MULTIPLE)
    return _pixel_of(torch.minimum(torch.arange(padded_count), last_cell), step)


def _pixel_of(cell: Tensor, step: Tensor) -> Tensor:
    return torch.round(cell * step).long()


class FromGrid(nn.Module):
    """Does what `merge` does: turns a network's outputs into the image's depth, confidence and source."""

    def forward(
        self, rgb: Tensor, reading: Tensor, step: Tensor, estimate: Tensor, logits: Tensor
    ) -> tuple[Tensor, ...]:
        rows, down = _neighbours(rgb.shape[2], step)
        columns, across = _neighbours(rgb.shape[3], step)
        corners = list(product(rows, columns))
        corner_estimates = [_at(estimate, *corner) for corner in corners]
        top_left, top_right, bottom_left, bottom_right = corner_estimates
        upper, lower = torch.lerp(top_left, top_right, across), torch.lerp(bottom_left, bottom_right, across)
        blend = torch.lerp(upper, lower, down[:, None])

        colour, around = rgb.float(), torch.cat(corner_estimates, dim=1)
        corner_colours = (_at(colour, _pixel_of(row, step), _pixel_of(column, step)) for row, column in corners)
        colour_distances = torch.stack([(theirs - colour).abs().sum(1) for theirs in corner_colours], dim=1)
        of_closest_colour = around.gather(1, colour_distances.argmin(1, keepdim=True))
        spread = around.amax(1, keepdim=True) - around.amin(1, keepdim=True)
        upsampled = torch.where(spread > EDGE_STEP * blend, of_closest_colour, blend)

        chances = torch.stack([_at(logits.sigmoid(), *corner) for corner in corners]).amin(0)
        estimate_chance, reading_chance = torch.split(chances, 1, dim=1)
        return _keep_right_readings(reading, upsampled, reading_chance, estimate_chance)


def _neighbours(side: int, step: Tensor) -> tuple[tuple[Tensor, Tensor], Tensor]:
    """Give the cells before and after each pixel along one axis, and how far it is from the first to the second."""
    places = torch.arange(side) / step
    before, after = places.floor(), torch.minimum(places.ceil(), places[-1:].floor())
    return (before.long(), after.long()), places - before


def _at(image: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return image.index_select(2, rows).index_select(3, columns)


def _keep_right_readings(
    reading: Tensor, estimate: Tensor, reading_chance: Tensor, estimate_chance: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    is_kept, agrees = judge_reading(reading, estimate, reading_chance, estimate_chance)
    confidence_if_kept = torch.maximum(reading_chance, estimate_chance * agrees)
    source_if_changed = torch.where(reading > 0, Source.CORRECTED.value, Source.FILLED.value)
    has_any_reading = reading.amax((2, 3), keepdim=True) > 0
    is_usable = (estimate < MAX_ESTIMATE) & has_any_reading
    depth = torch.where(is_kept, reading, estimate * is_usable)
    confidence = torch.where(is_kept, confidence_if_kept, estimate_chance * is_usable)
    source = torch.where(is_kept, Source.MEASURED.value, source_if_changed * is_usable)
    return depth, confidence, source.to(torch.uint8)
