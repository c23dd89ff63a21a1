"""A scene's report: one HTML file that needs nothing beside it."""

import os
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from bidcd.atomic import write_atomically
from bidcd.errors import BidcdError
from bidcd.parallel import parallel_map
from bidcd.review.figures import frame_figures, scene_figures, training_use
from bidcd.review.findings import Finding, findings_of, worst_first
from bidcd.review.glossary import GLOSSARY
from bidcd.review.picture_kinds import MISSING_COLOUR, SOURCES, depth_colours, difference_colours
from bidcd.review.report_pictures import frame_pictures
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.info import read_info
from bidcd.scenes.layout import REPORT_FILE
from bidcd.scenes.manifest import is_as_written, record_written

SHOWN_FRAMES = 4

PAGES = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)


def render_report(scene: SceneFolder) -> bytes:
    findings = findings_of(scene)
    worst = worst_first(scene, findings)[:SHOWN_FRAMES]
    page = PAGES.get_template("report.html").render(
        scene=scene,
        use=training_use(scene),
        findings=findings,
        groups=scene_figures(scene),
        frames=list(parallel_map(lambda frame_id: _frame(scene, frame_id, findings), worst)),
        glossary=GLOSSARY,
        gradients={"depth": depth_colours()[::15].tolist(), "difference": difference_colours()[::15].tolist()},
        sources=SOURCES.values(),
        missing_colour=MISSING_COLOUR,
    )
    return page.encode(errors="replace")


def write_report(scene: SceneFolder) -> None:
    """Give a scene that is still being built its report."""
    _store(scene, render_report(scene))


def refresh_report(path: Path) -> None:
    """Bring a scene's report up to date. One that the user has edited or removed is left so."""
    scene = SceneFolder(path)
    if not (scene.verdict and os.path.lexists(path / REPORT_FILE)):
        return
    page = render_report(scene)
    with scene.locked():
        # Whoever changed the scene in the meantime refreshes the report after this.
        if read_info(path) == scene.info and is_as_written(scene, Path(REPORT_FILE)):
            _store(scene, page)


def _store(scene: SceneFolder, page: bytes) -> None:
    write_atomically(scene.path / REPORT_FILE, page)
    record_written(scene, [Path(REPORT_FILE)])


def _frame(scene: SceneFolder, frame_id: int, findings: Sequence[Finding]) -> dict[str, object]:
    measures = scene.quality.frames.get(frame_id)
    try:
        # What is in the way may be anywhere in the image.
        pictures, error = frame_pictures(scene, frame_id, is_cropped=frame_id not in scene.quality.frame_faults), None
    except BidcdError as cause:
        pictures, error = [], str(cause)
    return {
        "id": frame_id,
        "camera": scene.records[frame_id].camera,
        "findings": [finding for finding in findings if frame_id in finding.frames],
        "figures": frame_figures(measures) if measures else [],
        "pictures": pictures,
        "error": error,
    }
