"""The depth errors of the cameras that a model was fine-tuned for, which are stored with the model.

One frame cannot show that a camera reads 2% long, but `bidcd gt` finds that from many. A camera is recognised by
its intrinsics, which are calibrated for each unit.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection

NOTES_KEY = "cameras"
DECIMALS = 2  # of a pixel, to which intrinsics must agree
MAX_DISAGREEMENT = 0.5  # between scenes, as a share of the correction itself
# Normalised image coordinates and depths at which corrections are compared.
COMPARED_AT = np.transpose(list(product((-0.3, 0, 0.3), (-0.2, 0, 0.2), (0.4, 0.6))))

CameraKey = tuple[float, ...]


@dataclass(frozen=True)
class KnownCameras:
    corrections: dict[CameraKey, DepthCorrection]

    @classmethod
    def agreed_on(cls, findings: Iterable[tuple[Intrinsics, DepthCorrection]]) -> Self:
        """Average what several scenes found for each camera. One on which they disagree is left out."""
        vectors = defaultdict(list)
        for intrinsics, correction in findings:
            vectors[_key(intrinsics)].append(correction.vector)
        corrections = {}
        for key, found in vectors.items():
            shifts = np.array(found) @ DepthCorrection.basis(*COMPARED_AT).T
            typical_shift = shifts.mean(axis=0)
            disagreement = np.linalg.norm(shifts - typical_shift, axis=1).max()
            if disagreement < MAX_DISAGREEMENT * np.linalg.norm(typical_shift):
                corrections[key] = DepthCorrection.from_vector(np.mean(found, axis=0))
        return cls(corrections)

    @classmethod
    def in_notes(cls, notes: dict[str, Any]) -> Self:
        entries = notes.get(NOTES_KEY, [])
        return cls({tuple(entry["intrinsics"]): DepthCorrection.from_vector(entry["terms"]) for entry in entries})

    def as_notes(self) -> dict[str, Any]:
        entries = [{"intrinsics": key, "terms": found.vector.tolist()} for key, found in self.corrections.items()]
        return {NOTES_KEY: entries}

    def correction_for(self, intrinsics: Intrinsics) -> DepthCorrection:
        return self.corrections.get(_key(intrinsics), NO_CORRECTION)


def _key(camera: Intrinsics) -> CameraKey:
    values = camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy
    return tuple(round(float(value), DECIMALS) for value in values)
