"""Completed depth against the truth, always beside the camera's own depth and plain hole filling."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Self

import cv2
import numpy as np

from bidcd.completion.grasps.outcomes import GraspScore
from bidcd.completion.grasps.scoring import GRIPPERS, score_grasps
from bidcd.completion.result import CONFIDENCE_TOLERANCE, Completion, Source
from bidcd.completion.speckles import without_speckles
from bidcd.geometry.arrays import Depth, Mask, Rgb
from bidcd.geometry.camera import Intrinsics
from bidcd.learning.grid import fill_nearest
from bidcd.pictures import depth_range, paint_depth, paint_error, sheet
from bidcd.scoring import Score, Sums, is_close

# The methods that are scored.
RAW = "raw, holes as 0"
RAW_MEASURED = "raw, without holes"
PLAIN_FILL = "plain filling"
COMPLETED = "completed"  # the dense depth
TRUSTED = "completed, default"  # what the live topic gives

# Score skips zeros. The paper counts a hole as a depth of 0, and a method may not gain by leaving one.
HOLE_DEPTH = 1e-9

NAME_WIDTH = 30
COVERAGE_WIDTH = 13  # of each of a region's three columns


@dataclass(frozen=True, eq=False)
class CompletionCase:
    """One frame to be scored: its inputs, its truth and its completion. Depth is in metres."""

    rgb: Rgb
    raw: Depth
    truth: Depth  # 0 where it is not to be scored
    is_part: Mask | None
    completion: Completion
    plain: Depth
    intrinsics: Intrinsics | None = None  # without them, no grasps are scored
    whole_truth: Depth | None = None  # also beyond the workspace, where a gripper may reach

    def picture(self) -> Rgb:
        """Draw colour, raw, plainly filled and completed depth, above confidence and the errors of those three."""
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
        return cls(
            pixels=int(np.count_nonzero(scored)),
            valid=error.size,
            far_off=int(np.count_nonzero(~is_close(error, CONFIDENCE_TOLERANCE))),
            close=int(np.count_nonzero(is_close(error))),
        )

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
class CompletionEvaluation:
    """Totals over frames.

    `coverage` has the methods RAW_MEASURED, PLAIN_FILL, COMPLETED and TRUSTED, on "parts" and "all". `grasps` has the
    same but COMPLETED, for each of GRIPPERS.
    """

    frames: int = 0
    scores: defaultdict[tuple[str, str], Score] = field(default_factory=lambda: defaultdict(Score))  # method, region
    invented: Counter[str] = field(default_factory=Counter)  # filled or corrected pixels: all, trusted and too far
    coverage: defaultdict[tuple[str, str], Coverage] = field(default_factory=lambda: defaultdict(Coverage))
    grasps: defaultdict[tuple[str, str], GraspScore] = field(default_factory=lambda: defaultdict(GraspScore))

    def add(self, case: CompletionCase) -> None:
        self.frames += 1
        outputs = {RAW_MEASURED: case.raw, PLAIN_FILL: case.plain, TRUSTED: case.completion.trusted()}
        self._add_errors(case)
        self._add_invented(case, outputs[TRUSTED])
        self._add_coverage(case, outputs | {COMPLETED: case.completion.depth})
        if case.intrinsics:
            self._add_grasps(case, outputs, case.intrinsics)

    def _add_errors(self, case: CompletionCase) -> None:
        regions = {"all": case.truth > 0, "holes": case.raw == 0}
        if case.is_part is not None:
            regions |= {"parts": case.is_part, "background": ~case.is_part}
        outputs = {
            RAW_MEASURED: case.raw,
            RAW: np.maximum(case.raw, HOLE_DEPTH),
            PLAIN_FILL: np.maximum(case.plain, HOLE_DEPTH),
            COMPLETED: np.maximum(case.completion.depth, HOLE_DEPTH),
        }
        for method, depth in outputs.items():
            for name, region in regions.items():
                self.scores[method, name] += Score.of(depth, case.truth, region)

    def _add_invented(self, case: CompletionCase, trusted_depth: Depth) -> None:
        invented = (case.truth > 0) & (case.completion.source > Source.MEASURED)
        trusted = invented & (trusted_depth > 0)
        too_far = trusted & (case.completion.depth > case.truth + CONFIDENCE_TOLERANCE)
        self.invented.update(all=int(invented.sum()), trusted=int(trusted.sum()), too_far=int(too_far.sum()))

    def _add_coverage(self, case: CompletionCase, outputs: dict[str, Depth]) -> None:
        regions = {"all": case.truth > 0}
        if case.is_part is not None:
            regions["parts"] = case.is_part
        for method, depth in outputs.items():
            for name, region in regions.items():
                self.coverage[method, name] += Coverage.of(depth, case.truth, region)

    def _add_grasps(self, case: CompletionCase, outputs: dict[str, Depth], intrinsics: Intrinsics) -> None:
        truth = case.truth if case.whole_truth is None else case.whole_truth
        is_outside_workspace = (truth > 0) & (case.truth == 0)
        for key, score in score_grasps(outputs, truth, case.is_part, intrinsics, ~is_outside_workspace).items():
            self.grasps[key] += score

    @property
    def is_empty(self) -> bool:
        return not any(score.pixels for score in self.scores.values())

    @property
    def too_far(self) -> float:
        """Of the filled and corrected pixels that pass the default threshold: the share that could hide an obstacle."""
        return self.invented["too_far"] / max(self.invented["trusted"], 1)

    def table(self, others: dict[str, "CompletionEvaluation"] | None = None) -> str:
        """Tabulate errors, coverage and grasps. `others` adds rows for their completed depth, above this one's."""
        models = {**(others or {}), COMPLETED: self}
        tables = self._error_lines(models), self._coverage_lines(models), self._grasp_lines(models)
        return "\n\n".join("\n".join(lines) for lines in tables if lines)

    def _error_lines(self, models: dict[str, "CompletionEvaluation"]) -> list[str]:
        regions = list(dict.fromkeys(region for _, region in self.scores))
        rows = [(method, self, method) for method in (RAW, RAW_MEASURED, PLAIN_FILL)]
        rows += [(name, other, COMPLETED) for name, other in models.items()]
        lines = [
            _row(f"mm, {self.frames} frames", _columns(*regions, width=17)),
            _row("", f"{'RMSE':>9}{'MAE':>8}" * len(regions)),
        ]
        for name, model, method in rows:
            lines.append(_row(name, *(_error_cells(model.scores[method, region]) for region in regions)))
        trusted_share = self.invented["trusted"] / max(self.invented["all"], 1)
        lines.append(
            f"{trusted_share:.0%} of the filled and corrected pixels are in the default output; "
            f"{self.too_far:.2%} of those are over {1000 * CONFIDENCE_TOLERANCE:g} mm too far."
        )
        return lines

    def _coverage_lines(self, models: dict[str, "CompletionEvaluation"]) -> list[str]:
        regions = [region for region in ("parts", "all") if (COMPLETED, region) in self.coverage]
        rows = [("raw", self, RAW_MEASURED), (PLAIN_FILL, self, PLAIN_FILL)]
        for name, model in models.items():
            rows += [(f"{name}, dense", model, COMPLETED), (f"{name}, default", model, TRUSTED)]
        lines = [
            _row("Coverage", _columns(*regions, width=3 * COVERAGE_WIDTH)),
            _row("", _columns("covered", "wrong", "within 2 mm", width=COVERAGE_WIDTH) * len(regions)),
        ]
        for name, model, method in rows:
            lines.append(_row(name, *(_coverage_cells(model.coverage[method, region]) for region in regions)))
        lines.append(
            f"Wrong is the share of the covered pixels that are over {1000 * CONFIDENCE_TOLERANCE:g} mm off. "
            "Pixels without truth are not scored."
        )
        return lines

    def _grasp_lines(self, models: dict[str, "CompletionEvaluation"]) -> list[str]:
        if not self.grasps:
            return []
        rows = [("raw", self, RAW_MEASURED), (PLAIN_FILL, self, PLAIN_FILL)]
        rows += [(f"{name}, default", model, TRUSTED) for name, model in models.items()]
        heading = _columns("found", "succeed", "unknown", "fail", "collision", "contact", "normal")
        lines = []
        for gripper in GRIPPERS:
            lines.append(_row(f"Grasps, {gripper}", heading))
            for name, model, method in rows:
                lines.append(_row(name, _grasp_cells(model.grasps[method, gripper])))
        if any(model.grasps[method, gripper].unknown for _, model, method in rows for gripper in GRIPPERS):
            lines.append("The truth is missing where the unknown grasps need it, so the share that fail is a range.")
        return lines


def _row(name: str, *cells: str) -> str:
    return name.ljust(NAME_WIDTH) + "".join(cells)


def _error_cells(score: Score) -> str:
    return f"{score.rmse_mm:>9.2f}{score.mae_mm:>8.2f}" if score.valid else f"{'-':>9}{'-':>8}"


def _coverage_cells(coverage: Coverage) -> str:
    shares = coverage.covered, coverage.wrong, coverage.within_2mm
    return _columns(*("-" if np.isnan(share) else f"{share:.1%}" for share in shares), width=COVERAGE_WIDTH)


def _grasp_cells(score: GraspScore) -> str:
    least, most = score.failure_share
    failing = f"{100 * least:.1f}–{most:.1%}" if score.unknown else f"{least:.1%}"
    causes = score.collision, score.contact, score.normal
    return _columns(score.found, score.succeeded, score.unknown, failing if score.found else "-", *causes)


def _columns(*cells: object, width: int = 12) -> str:
    return "".join(f"{cell:>{width}}" for cell in cells)
