"""Completed depth against the truth, always beside the camera's own depth and plain hole filling."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Self

import cv2
import numpy as np

from bidcd.completion.grasps.outcomes import GraspScore
from bidcd.completion.grasps.scoring import GRIPPERS, score_grasps
from bidcd.completion.merge import TOLERANCE, Completion, Source
from bidcd.completion.speckles import without_speckles
from bidcd.geometry.arrays import Depth, Mask, Rgb
from bidcd.geometry.camera import Intrinsics
from bidcd.learning.grid import fill_nearest
from bidcd.pictures import depth_range, paint_depth, paint_error, sheet
from bidcd.scoring import Score, Sums, is_close

RAW, RAW_MEASURED, PLAIN_FILL, COMPLETED = "raw, holes as 0", "raw, without holes", "plain filling", "completed"
TRUSTED = "completed, default"  # what the live topic gives; COMPLETED is the dense depth

NAME_WIDTH = 30


@dataclass(frozen=True, eq=False)
class Case:
    """One frame's images."""

    rgb: Rgb
    raw: Depth
    truth: Depth  # 0 where it is not to be scored
    is_part: Mask | None
    completion: Completion
    plain: Depth
    intrinsics: Intrinsics | None = None  # without them, no grasps are scored
    whole_truth: Depth | None = None  # also beyond the workspace, where a gripper may reach

    def picture(self) -> Rgb:
        """Above: colour, raw, plainly filled and completed depth. Below: confidence, and the errors of those three."""
        depths, limits = (self.raw, self.plain, self.completion.depth), depth_range(self.truth)
        confidence = cv2.cvtColor((255 * self.completion.confidence).astype(np.uint8), cv2.COLOR_GRAY2RGB)
        upper = [self.rgb, *(paint_depth(depth, *limits) for depth in depths)]
        return sheet([upper, [confidence, *(paint_error(depth, self.truth) for depth in depths)]])


def fill_plainly(depth: Depth) -> Depth:
    """Despeckle, then fill from the nearest pixel."""
    return fill_nearest(depth, without_speckles(depth))[0]


@dataclass(frozen=True)
class Coverage(Sums):
    """Counts of the pixels that have truth. A share of no pixels is NaN."""

    pixels: int = 0
    valid: int = 0
    far_off: int = 0
    close: int = 0

    @classmethod
    def of(cls, depth: Depth, truth: Depth, region: Mask) -> Self:
        scored = region & (truth > 0)
        error = np.abs(depth - truth)[scored & (depth > 0)]
        counted = scored, ~is_close(error, TOLERANCE), is_close(error)
        pixels, far_off, close = (int(np.count_nonzero(mask)) for mask in counted)
        return cls(pixels, error.size, far_off, close)

    @property
    def covered(self) -> float:
        return self.valid / (self.pixels or np.nan)

    @property
    def wrong(self) -> float:
        """The share of the covered pixels that are over 5 mm from the truth."""
        return self.far_off / (self.valid or np.nan)

    @property
    def within_2mm(self) -> float:
        """The share of all pixels, so that a hole counts against it."""
        return self.close / (self.pixels or np.nan)


@dataclass
class Evaluation:
    """Totals over frames.

    `coverage` has the methods RAW_MEASURED, PLAIN_FILL, COMPLETED and TRUSTED, on "parts" and "all". `grasps` has the
    same but COMPLETED, for each of GRIPPERS.
    """

    frames: int = 0
    scores: defaultdict[tuple[str, str], Score] = field(default_factory=lambda: defaultdict(Score))  # method, region
    invented: Counter[str] = field(default_factory=Counter)  # filled or corrected pixels: all, trusted and too far
    coverage: defaultdict[tuple[str, str], Coverage] = field(default_factory=lambda: defaultdict(Coverage))
    grasps: defaultdict[tuple[str, str], GraspScore] = field(default_factory=lambda: defaultdict(GraspScore))

    def add(self, case: Case) -> None:
        self.frames += 1
        self._add_errors(case)
        outputs = {RAW_MEASURED: case.raw, PLAIN_FILL: case.plain, TRUSTED: case.completion.trusted()}
        regions = {"all": case.truth > 0} | ({} if case.is_part is None else {"parts": case.is_part})
        for method, depth in {**outputs, COMPLETED: case.completion.depth}.items():
            for name, region in regions.items():
                self.coverage[method, name] += Coverage.of(depth, case.truth, region)
        if case.intrinsics:
            truth = case.truth if case.whole_truth is None else case.whole_truth
            is_outside = (truth > 0) & (case.truth == 0)
            for key, score in score_grasps(outputs, truth, case.is_part, case.intrinsics, ~is_outside).items():
                self.grasps[key] += score

    def _add_errors(self, case: Case) -> None:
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
        trusted = invented & (case.completion.trusted() > 0)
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
        """Errors, coverage and grasps. `others` adds rows for those evaluations' completed depth, above this one's."""
        models = {**(others or {}), COMPLETED: self}
        tables = self._error_lines(models), self._coverage_lines(models), self._grasp_lines(models)
        return "\n\n".join("\n".join(lines) for lines in tables if lines)

    def _error_lines(self, models: dict[str, "Evaluation"]) -> list[str]:
        regions = list(dict.fromkeys(region for _, region in self.scores))
        rows = [(method, self, method) for method in (RAW, RAW_MEASURED, PLAIN_FILL)]
        rows += [(name, other, COMPLETED) for name, other in models.items()]
        return [
            f"{f'mm, {self.frames} frames':<{NAME_WIDTH}}" + "".join(f"{region:>17}" for region in regions),
            " " * NAME_WIDTH + f"{'RMSE':>9}{'MAE':>8}" * len(regions),
            *(
                f"{name:<{NAME_WIDTH}}" + "".join(_cells(evaluation.scores[method, region]) for region in regions)
                for name, evaluation, method in rows
            ),
            f"{self.invented['trusted'] / max(self.invented['all'], 1):.0%} of the filled and corrected pixels are in "
            f"the default output; {self.too_far:.2%} of those are over "
            f"{1000 * TOLERANCE:g} mm too far.",
        ]

    def _coverage_lines(self, models: dict[str, "Evaluation"]) -> list[str]:
        regions = [region for region in ("parts", "all") if (COMPLETED, region) in self.coverage]
        rows = [("raw", self, RAW_MEASURED), (PLAIN_FILL, self, PLAIN_FILL)]
        for name, model in models.items():
            rows += [(f"{name}, dense", model, COMPLETED), (f"{name}, default", model, TRUSTED)]
        return [
            f"{'Coverage':<{NAME_WIDTH}}" + "".join(f"{region:>39}" for region in regions),
            " " * NAME_WIDTH + _columns("covered", "wrong", "within 2 mm", width=13) * len(regions),
            *(
                f"{name:<{NAME_WIDTH}}" + "".join(_coverage_cells(model.coverage[method, region]) for region in regions)
                for name, model, method in rows
            ),
            f"Wrong is the share of the covered pixels that are over {1000 * TOLERANCE:g} mm off. "
            "Pixels without truth are not scored.",
        ]

    def _grasp_lines(self, models: dict[str, "Evaluation"]) -> list[str]:
        if not self.grasps:
            return []
        rows = [("raw", self, RAW_MEASURED), (PLAIN_FILL, self, PLAIN_FILL)]
        rows += [(f"{name}, default", model, TRUSTED) for name, model in models.items()]
        heading = _columns("found", "succeed", "unknown", "fail", "collision", "contact", "normal")
        lines = []
        for gripper in GRIPPERS:
            lines.append(f"{f'Grasps, {gripper}':<{NAME_WIDTH}}{heading}")
            for name, model, method in rows:
                lines.append(f"{name:<{NAME_WIDTH}}{_grasp_cells(model.grasps[method, gripper])}")
        if any(model.grasps[method, gripper].unknown for _, model, method in rows for gripper in GRIPPERS):
            lines.append("The truth is missing where the unknown grasps need it, so the share that fail is a range.")
        return lines


def _cells(score: Score) -> str:
    return f"{score.rmse_mm:>9.2f}{score.mae_mm:>8.2f}" if score.valid else f"{'-':>9}{'-':>8}"


def _coverage_cells(coverage: Coverage) -> str:
    shares = coverage.covered, coverage.wrong, coverage.within_2mm
    return _columns(*("-" if np.isnan(share) else f"{share:.1%}" for share in shares), width=13)


def _grasp_cells(score: GraspScore) -> str:
    least, most = score.failure_share
    failing = f"{100 * least:.1f}–{most:.1%}" if score.unknown else f"{least:.1%}"
    causes = score.collision, score.contact, score.normal
    return _columns(score.found, score.succeeded, score.unknown, failing if score.found else "-", *causes)


def _columns(*cells: object, width: int = 12) -> str:
    return "".join(f"{cell:>{width}}" for cell in cells)
