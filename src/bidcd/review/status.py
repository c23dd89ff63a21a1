"""A scene's verdict, decision and main figures, read quickly enough to list hundreds of scenes."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from bidcd.errors import BidcdError
from bidcd.review.advice import ADVICE, UNKNOWN
from bidcd.scenes.curation import Curation
from bidcd.scenes.info import read_info
from bidcd.scenes.layout import SCENE_FILE
from bidcd.scenes.quality import AccuracyEstimate, Verdict


class BriefFrame(BaseModel):
    parts: float = 0.0  # the share of the image that shows parts


class BriefQuality(BaseModel):
    verdict: Verdict
    findings: dict[str, str]
    agreement: float
    inner_holes: float
    estimate: AccuracyEstimate | None = None
    frames: dict[int, BriefFrame]


class BriefInfo(BaseModel):
    """The few entries of `SceneInfo` that a list shows. Skipping the others saves most of the time."""

    quality: BriefQuality | None = None
    curation: Curation = Curation()


def read_status(scene: Path) -> dict[str, Any]:
    """Sum up a scene's scene.json for the page's list.

    The verdict is "damaged" if the file cannot be read, and None if the scene has no ground truth.
    """
    try:
        info = _read_briefly(scene)
    except (BidcdError, OSError) as error:
        return {"verdict": "damaged", "error": str(error)}
    quality = info.quality
    if quality is None:
        return {"verdict": None}
    frame_with_most_parts = max(quality.frames, key=lambda frame_id: quality.frames[frame_id].parts, default=0)
    return {
        "verdict": quality.verdict,
        "decision": info.curation.decision,
        "findings": [ADVICE.get(name, UNKNOWN).title for name in quality.findings],
        "frameCount": len(quality.frames),
        "agreement": quality.agreement,
        "holes": quality.inner_holes,
        "estimate": quality.estimate and quality.estimate.parts_within_2mm,
        "thumbnailFrame": frame_with_most_parts,
    }


def _read_briefly(scene: Path) -> BriefInfo:
    try:
        return BriefInfo.model_validate_json((scene / SCENE_FILE).read_bytes())
    except (ValidationError, FileNotFoundError):
        # The full reader knows every form that the file may have, and otherwise names what is wrong with it.
        return BriefInfo.model_validate(read_info(scene), from_attributes=True)
