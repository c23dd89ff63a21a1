"""Completed depth against the truth, always beside the camera's own depth and plain hole filling."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import cv2
import numpy as np

from bidcd.completion.merge import MIN_CONFIDENCE, TOLERANCE, Completion, Source
from bidcd.completion.prefill import without_speckles
from bidcd.geometry.arrays import Depth, Mask, Rgb
from bidcd.learning.grid import fill_nearest
from bidcd.pictures import depth_range, paint_depth, paint_error, sheet
from bidcd.scoring import Score

RAW, RAW_MEASURED, PLAIN_FILL, COMPLETED = "raw, holes as 0", "raw, without holes", "plain filling", "completed"


@dataclass(frozen=True, eq=False)
class Case:
    """One frame's images."""

    rgb: Rgb
    raw: Depth
    truth: Depth  # 0 where it is not to be scored
    is_part: Mask | None
    completion: Completion
    plain: Depth

    def picture(self) -> Rgb:
        """Above: colour, raw, plainly filled and completed depth. Below: confidence, and the errors of those three."""
        depths, limits = (self.raw, self.plain, self.completion.depth), depth_range(self.truth)
        confidence = cv2.cvtColor((255 * self.completion.confidence).astype(np.uint8), cv2.COLOR_GRAY2RGB)
        upper = [self.rgb, *(paint_depth(depth, *limits) for depth in depths)]
        return sheet([upper, [confidence, *(paint_error(depth, self.truth) for depth in depths)]])


def fill_plainly(depth: Depth) -> Depth:
    """Despeckle, then fill from the nearest pixel."""
    return fill_nearest(depth, without_speckles(depth))[0]


@dataclass
class Evaluation:
    frames: int = 0
    scores: defaultdict[tuple[str, str], Score] = field(default_factory=lambda: defaultdict(Score))  # method, region
    invented: Counter[str] = field(default_factory=Counter)  # filled or corrected pixels: all, trusted and too far

    def add(self, case: Case) -> None:
        self.frames += 1
        scored = case.truth > 0
        regions = {"all": scored, "holes": case.raw == 0}
        if case.is_part is not None:
            regions |= {"parts": case.is_part, "background": ~case.is_part}
        # Score skips zeros. The paper counts a hole as a depth of 0, and a method may not gain by leaving one.
        dense = {RAW: case.raw, PLAIN_FILL: case.plain, COMPLETED: case.completion.depth}
        for method, depth in {RAW_MEASURED: case.raw, **{k: np.maximum(v, 1e-9) for k, v in dense.items()}}.items():
            for name, region in regions.items():
                self.scores[method, name] += Score.of(depth, case.truth, region)
        invented = scored & (case.completion.source > Source.MEASURED)
        trusted = invented & (case.completion.confidence >= MIN_CONFIDENCE)
        too_far = trusted & (case.completion.depth > case.truth + TOLERANCE)
        self.invented.update(all=int(invented.sum()), trusted=int(trusted.sum()), too_far=int(too_far.sum()))

    @property
    def is_empty(self) -> bool:
        return not any(score.pixels for score in self.scores.values())

    @property
    def too_far(self) -> float:
        """Of the filled and corrected pixels that pass the default threshold: the share that could hide an obstacle."""
        return self.invented["too_far"] / max(self.invented["trusted"], 1)

    def table(self, others: dict[str, "Evaluation"] | None = None) -> str:
        """`others` adds a row for each of those evaluations' completed depth, above this one's."""
        regions = list(dict.fromkeys(region for _, region in self.scores))
        rows = [(method, self, method) for method in (RAW, RAW_MEASURED, PLAIN_FILL)]
        rows += [(name, other, COMPLETED) for name, other in {**(others or {}), COMPLETED: self}.items()]
        lines = [
            f"{f'mm, {self.frames} frames':<20}" + "".join(f"{region:>17}" for region in regions),
            " " * 20 + f"{'RMSE':>9}{'MAE':>8}" * len(regions),
            *(
                f"{name:<20}" + "".join(_cells(evaluation.scores[method, region]) for region in regions)
                for name, evaluation, method in rows
            ),
            f"{self.invented['trusted'] / max(self.invented['all'], 1):.0%} of the filled and corrected pixels have a "
            f"confidence of {MIN_CONFIDENCE} or more; {self.too_far:.2%} of those are over "
            f"{1000 * TOLERANCE:g} mm too far.",
        ]
        return "\n".join(lines)


def _cells(score: Score) -> str:
    return f"{score.rmse_mm:>9.2f}{score.mae_mm:>8.2f}" if score.valid else f"{'-':>9}{'-':>8}"
