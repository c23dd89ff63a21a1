"""A scene's report: one HTML file that needs nothing beside it."""

import os
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from bidcd.errors import BidcdError
from bidcd.parallel import parallel_map
from bidcd.review.figures import frame_figures, scene_figures, training_use
from bidcd.review.findings import ExplainedFinding, findings_of, worst_first
from bidcd.review.glossary import GLOSSARY
from bidcd.review.picture_kinds import MISSING_COLOUR, SOURCES, depth_colours, difference_colours
from bidcd.review.report_pictures import frame_pictures
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.info import read_info
from bidcd.scenes.layout import REPORT_FILE
from bidcd.scenes.manifest import is_as_written, write_and_record

SHOWN_FRAME_COUNT = 4
GRADIENT_STEP = 15  # a legend's gradient has a stop at every 15th of a colour map's 256 colours

TEMPLATES = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)


def render_report(scene: SceneFolder) -> bytes:
    findings = findings_of(scene)
    worst_ids = worst_first(scene, findings)[:SHOWN_FRAME_COUNT]
    frames = list(parallel_map(lambda frame_id: _frame_section(scene, frame_id, findings), worst_ids))
    gradients = {
        "depth": depth_colours()[::GRADIENT_STEP].tolist(),
        "difference": difference_colours()[::GRADIENT_STEP].tolist(),
    }
    page = TEMPLATES.get_template("report.html").render(
        scene=scene,
        training_use=training_use(scene),
        findings=findings,
        groups=scene_figures(scene),
        frames=frames,
        glossary=GLOSSARY,
        gradients=gradients,
        sources=SOURCES.values(),
        missing_colour=MISSING_COLOUR,
    )
    return page.encode(errors="replace")


def write_report(scene: SceneFolder) -> None:
    """Write the first report of a scene that is still being built."""
    _store(scene, render_report(scene))


def refresh_report(path: Path) -> None:
    """Bring a scene's report up to date. A report that the user has edited or removed is left alone."""
    scene = SceneFolder(path)
    if not (scene.verdict and os.path.lexists(path / REPORT_FILE)):
        return
    page = render_report(scene)
    with scene.locked():
        # If the scene has changed during the rendering, whoever changed it will refresh the report.
        if read_info(path) == scene.info and is_as_written(scene, Path(REPORT_FILE)):
            _store(scene, page)


def _store(scene: SceneFolder, page: bytes) -> None:
    write_and_record(scene, Path(REPORT_FILE), page)


def _frame_section(scene: SceneFolder, frame_id: int, findings: Sequence[ExplainedFinding]) -> dict[str, object]:
    measures = scene.quality.frames.get(frame_id)
    is_faulty = frame_id in scene.quality.frame_faults  # its fault may be anywhere in the image, so it is shown whole
    pictures = []
    error = None
    try:
        pictures = frame_pictures(scene, frame_id, is_cropped=not is_faulty)
    except BidcdError as cause:
        error = str(cause)
    return {
        "id": frame_id,
        "camera": scene.records[frame_id].camera,
        "findings": [finding for finding in findings if frame_id in finding.frames],
        "figures": frame_figures(measures) if measures else [],
        "pictures": pictures,
        "error": error,
    }
