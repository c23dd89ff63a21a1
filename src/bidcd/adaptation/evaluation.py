"""Adapted depth against what a camera measured in the same scene, always beside the unchanged input."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Rgb
from bidcd.pictures import depth_range, paint_depth, sheet
from bidcd.scoring import Sums, is_close

REAL, UNCHANGED, ADAPTED = "real camera", "unchanged input", "adapted"
HOLE_SIZES = {"<10": 10, "<100": 100, "<1k": 1000, "<10k": 10_000, "more": np.inf}  # in pixels
MIN_OBJECT_PX = 200
ERASED_SHARE = 0.1  # an object with less of its depth left in place is erased
GROSS_ERROR = 0.005  # metres
ERROR_SIZES = {"<10": 0.01, "<20": 0.02, "<50": 0.05, "more": np.inf}  # named in millimetres

# A histogram gives the median in flat memory.
BIN_MM = 0.01
BINS = 100_000


@dataclass(frozen=True, eq=False)
class AdaptationCase:
    """One frame's three kinds of depth, in metres."""

    rgb: Rgb
    depths: dict[str, Depth]  # REAL, UNCHANGED and ADAPTED
    scored: Mask
    is_part: Mask | None

    @cached_property
    def regions(self) -> dict[str, Mask]:
        if self.is_part is None:
            return {"all": self.scored}
        return {"all": self.scored, "parts": self.scored & self.is_part, "table": self.scored & ~self.is_part}

    @cached_property
    def parts(self) -> tuple[Array, Array]:
        """The connected components of the parts, as labels and areas."""
        return _components(self.regions["parts"])

    def picture(self) -> Rgb:
        """Draw colour, synthetic depth and fake depth as in the paper's Figure 5, and then the real depth."""
        limits = depth_range(self.depths[UNCHANGED])
        return sheet([[self.rgb, *(paint_depth(self.depths[name], *limits) for name in (UNCHANGED, ADAPTED, REAL))]])


@dataclass(frozen=True)
class GrossErrors(Sums):
    """Counts of the readings that are over 5 mm from the truth."""

    readings: int = 0  # all of them, right or wrong
    by_size: Array = field(default_factory=lambda: np.zeros(len(ERROR_SIZES), int))
    too_far: int = 0
    comparable: int = 0  # gross errors where the real camera has a reading too
    shared: int = 0  # those where that reading is a gross error as well

    @classmethod
    def of(cls, depth: Depth, real: Depth, truth: Depth) -> Self:
        is_gross = (depth > 0) & ~is_close(np.abs(depth - truth), GROSS_ERROR)
        errors = (depth - truth)[is_gross]
        real, truth = real[is_gross], truth[is_gross]
        by_size = np.bincount(np.digitize(np.abs(errors), list(ERROR_SIZES.values())), minlength=len(ERROR_SIZES))
        is_shared = (real > 0) & ~is_close(np.abs(real - truth), GROSS_ERROR)
        return cls(
            readings=int((depth > 0).sum()),
            by_size=by_size,
            too_far=int((errors > 0).sum()),
            comparable=int((real > 0).sum()),
            shared=int(is_shared.sum()),
        )

    @property
    def share(self) -> float:
        return float(self.by_size.sum() / max(self.readings, 1))

    def row(self) -> str:
        shares = np.append(self.by_size, self.too_far) / max(self.by_size.sum(), 1)
        in_place = self.shared / max(self.comparable, 1)
        return f"{self.share:>10.1%}" + "".join(f"{share:>8.0%}" for share in shares) + f"{in_place:>12.0%}"


@dataclass
class DepthTally:
    """The running totals for one kind of depth."""

    differences: Array = field(default_factory=lambda: np.zeros(BINS + 1, int))  # from the real depth
    pixels: Counter[str] = field(default_factory=Counter)  # by region
    holes: defaultdict[str, Array] = field(default_factory=lambda: defaultdict(lambda: np.zeros(len(HOLE_SIZES), int)))
    gross: defaultdict[str, GrossErrors] = field(default_factory=lambda: defaultdict(GrossErrors))
    objects: int = 0
    erased: int = 0

    def add(self, depth: Depth, case: AdaptationCase) -> None:
        real, truth = case.depths[REAL], case.depths[UNCHANGED]
        bins = np.rint(np.abs(depth - real)[case.scored] * (1000 / BIN_MM))
        self.differences += np.bincount(np.minimum(bins, BINS).astype(int), minlength=BINS + 1)
        if case.is_part is not None:
            self._add_objects(is_close(np.abs(depth - truth)), *case.parts)
        labels, areas = _components((depth == 0) & case.scored)
        size_classes = np.digitize(areas, list(HOLE_SIZES.values()))
        for name, region in case.regions.items():
            self.pixels[name] += int(region.sum())
            hole_labels = labels[region & (labels > 0)]
            self.holes[name] += np.bincount(size_classes[hole_labels], minlength=len(HOLE_SIZES))
            self.gross[name] += GrossErrors.of(depth[region], real[region], truth[region])

    def _add_objects(self, is_in_place: Mask, labels: Array, areas: Array) -> None:
        is_object = areas >= MIN_OBJECT_PX
        is_object[0] = False  # the label of the background
        is_erased = np.bincount(labels.ravel(), is_in_place.ravel()) < ERASED_SHARE * areas
        self.objects += int(is_object.sum())
        self.erased += int((is_object & is_erased).sum())

    @property
    def e_med_mm(self) -> float:
        """The paper's measure: the median difference from the real depth, with holes as 0."""
        return float(BIN_MM * np.searchsorted(self.differences.cumsum(), self.differences.sum() / 2))

    def hole_share(self, region: str) -> float:
        return float(self.holes[region].sum() / max(self.pixels[region], 1))


@dataclass
class AdaptationEvaluation:
    """The totals of the real, the unchanged and the adapted depth over many frames."""

    frames: int = 0
    tallies: dict[str, DepthTally] = field(
        default_factory=lambda: {name: DepthTally() for name in (REAL, UNCHANGED, ADAPTED)}
    )

    def add(self, case: AdaptationCase) -> None:
        self.frames += 1
        for name, tally in self.tallies.items():
            tally.add(case.depths[name], case)

    @property
    def is_empty(self) -> bool:
        return not self.tallies[REAL].pixels["all"]

    def table(self) -> str:
        return "\n".join([*self._summary_lines(), "", *self._hole_lines(), "", *self._gross_error_lines()])

    def _summary_lines(self) -> list[str]:
        title = f"{self.frames} frames"
        lines = [f"{title:<24}{'e_med, mm':>10}{'erased objects':>24}"]
        for name, tally in self.tallies.items():
            erased = f"{tally.erased} of {tally.objects}, {tally.erased / tally.objects:.1%}" if tally.objects else "-"
            lines.append(f"{name:<24}{tally.e_med_mm:>10.2f}{erased:>24}")
        return lines

    def _hole_lines(self) -> list[str]:
        lines = [f"{'':<24}{'holes':>10}   share of them by the hole's size in pixels"]
        for region in self.tallies[REAL].pixels:
            lines.append(f"{region:<34}" + "".join(f"{size:>8}" for size in HOLE_SIZES))
            for name, tally in self.tallies.items():
                by_size = tally.holes[region]
                shares = "".join(f"{share:>8.0%}" for share in by_size / max(by_size.sum(), 1))
                lines.append(f"  {name:<22}{tally.hole_share(region):>10.1%}{shares}")
        return lines

    def _gross_error_lines(self) -> list[str]:
        lines = [f"{'':<18}{'over 5 mm wrong':>16}   share of them by the error in mm"]
        for region in self.tallies[REAL].pixels:
            sizes = "".join(f"{size:>8}" for size in (*ERROR_SIZES, "too far"))
            lines.append(f"{region:<34}{sizes}{'camera too':>12}")
            lines += [f"  {name:<22}{self.tallies[name].gross[region].row()}" for name in (REAL, ADAPTED)]
        return lines


def _components(mask: Mask) -> tuple[Array, Array]:
    """Label a mask's connected components, with 0 outside it, and give each label's area."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    return labels, statistics[:, cv2.CC_STAT_AREA]
