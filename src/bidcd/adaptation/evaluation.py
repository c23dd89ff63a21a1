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
GROSS_ERROR = 0.005
ERROR_SIZES = {"<10": 0.01, "<20": 0.02, "<50": 0.05, "more": np.inf}  # named in millimetres
STEP_MM, STEPS = 0.01, 100_000  # of the histogram that gives the median in flat memory


@dataclass(frozen=True, eq=False)
class AdaptationCase:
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
        return _patches(self.regions["parts"])

    def picture(self) -> Rgb:
        """As the paper's Figure 5: colour, synthetic and fake depth; then the real depth."""
        limits = depth_range(self.depths[UNCHANGED])
        return sheet([[self.rgb, *(paint_depth(self.depths[name], *limits) for name in (UNCHANGED, ADAPTED, REAL))]])


@dataclass(frozen=True)
class GrossErrors(Sums):
    """Counts of the readings that are over 5 mm from the truth."""

    readings: int = 0
    by_size: Array = field(default_factory=lambda: np.zeros(len(ERROR_SIZES), int))
    too_far: int = 0
    comparable: int = 0  # where the real camera has a reading too
    shared: int = 0  # and that is grossly wrong as well

    @classmethod
    def of(cls, depth: Depth, real: Depth, truth: Depth) -> Self:
        is_gross = (depth > 0) & ~is_close(np.abs(depth - truth), GROSS_ERROR)
        errors, real, truth = (depth - truth)[is_gross], real[is_gross], truth[is_gross]
        by_size = np.bincount(np.digitize(np.abs(errors), list(ERROR_SIZES.values())), minlength=len(ERROR_SIZES))
        is_shared = (real > 0) & ~is_close(np.abs(real - truth), GROSS_ERROR)
        return cls(
            int((depth > 0).sum()), by_size, int((errors > 0).sum()), int((real > 0).sum()), int(is_shared.sum())
        )

    @property
    def share(self) -> float:
        return float(self.by_size.sum() / max(self.readings, 1))

    def row(self) -> str:
        shares = np.append(self.by_size, self.too_far) / max(self.by_size.sum(), 1)
        in_place = self.shared / max(self.comparable, 1)
        return f"{self.share:>10.1%}" + "".join(f"{share:>8.0%}" for share in shares) + f"{in_place:>12.0%}"


@dataclass
class Tally:
    """Of one kind of depth."""

    differences: Array = field(default_factory=lambda: np.zeros(STEPS + 1, int))
    pixels: Counter[str] = field(default_factory=Counter)  # by region
    holes: defaultdict[str, Array] = field(default_factory=lambda: defaultdict(lambda: np.zeros(len(HOLE_SIZES), int)))
    gross: defaultdict[str, GrossErrors] = field(default_factory=lambda: defaultdict(GrossErrors))
    objects: int = 0
    erased: int = 0

    def add(self, depth: Depth, case: AdaptationCase) -> None:
        steps = np.rint(np.abs(depth - case.depths[REAL])[case.scored] * (1000 / STEP_MM))
        self.differences += np.bincount(np.minimum(steps, STEPS).astype(int), minlength=STEPS + 1)
        if case.is_part is not None:
            labels, areas = case.parts
            in_place = np.bincount(labels.ravel(), is_close(np.abs(depth - case.depths[UNCHANGED])).ravel())
            is_object = areas[1:] >= MIN_OBJECT_PX
            self.objects += int(is_object.sum())
            self.erased += int((is_object & (in_place < ERASED_SHARE * areas)[1:]).sum())
        labels, areas = _patches((depth == 0) & case.scored)
        sizes = np.digitize(areas, list(HOLE_SIZES.values()))
        for name, region in case.regions.items():
            self.pixels[name] += int(region.sum())
            self.holes[name] += np.bincount(sizes[labels[region & (labels > 0)]], minlength=len(HOLE_SIZES))
            self.gross[name] += GrossErrors.of(depth[region], case.depths[REAL][region], case.depths[UNCHANGED][region])

    @property
    def e_med_mm(self) -> float:
        """The paper's measure: the median difference from the real depth, with holes as 0."""
        return float(STEP_MM * np.searchsorted(self.differences.cumsum(), self.differences.sum() / 2))

    def hole_share(self, region: str) -> float:
        return float(self.holes[region].sum() / max(self.pixels[region], 1))


@dataclass
class AdaptationEvaluation:
    frames: int = 0
    tallies: dict[str, Tally] = field(default_factory=lambda: {name: Tally() for name in (REAL, UNCHANGED, ADAPTED)})

    def add(self, case: AdaptationCase) -> None:
        self.frames += 1
        for name, tally in self.tallies.items():
            tally.add(case.depths[name], case)

    @property
    def is_empty(self) -> bool:
        return not self.tallies[REAL].pixels["all"]

    def table(self) -> str:
        lines = [f"{f'{self.frames} frames':<24}{'e_med, mm':>10}{'erased objects':>24}"]
        for name, tally in self.tallies.items():
            erased = f"{tally.erased} of {tally.objects}, {tally.erased / tally.objects:.1%}" if tally.objects else "-"
            lines.append(f"{name:<24}{tally.e_med_mm:>10.2f}{erased:>24}")
        lines += ["", f"{'':<24}{'holes':>10}   share of them by the hole's size in pixels"]
        for region in self.tallies[REAL].pixels:
            lines.append(f"{region:<34}" + "".join(f"{size:>8}" for size in HOLE_SIZES))
            for name, tally in self.tallies.items():
                shares = "".join(f"{share:>8.0%}" for share in tally.holes[region] / max(tally.holes[region].sum(), 1))
                lines.append(f"  {name:<22}{tally.hole_share(region):>10.1%}{shares}")
        lines += ["", f"{'':<18}{'over 5 mm wrong':>16}   share of them by the error in mm"]
        for region in self.tallies[REAL].pixels:
            sizes = "".join(f"{size:>8}" for size in (*ERROR_SIZES, "too far"))
            lines.append(f"{region:<34}{sizes}{'camera too':>12}")
            lines += [f"  {name:<22}{self.tallies[name].gross[region].row()}" for name in (REAL, ADAPTED)]
        return "\n".join(lines)


def _patches(mask: Mask) -> tuple[Array, Array]:
    """Each pixel's label, with 0 outside the mask, and each label's area."""
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    return labels, statistics[:, cv2.CC_STAT_AREA]
