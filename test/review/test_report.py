import re
from dataclasses import replace

import numpy as np
import pytest

from bidcd.geometry.transforms import from_vector
from bidcd.review.findings import findings_of
from bidcd.review.mount_shift import find_mount_shift
from bidcd.review.report import refresh_report
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.manifest import written_files
from bidcd.workflows.complete import add_completion

KNOCK = np.array([0, np.radians(1.5), 0, 0, 0.004, 0])


def with_mount_errors(path, errors):
    """The scene as if the robot had reported poses that are off by these six-vectors."""
    scene = SceneFolder(path)
    for (frame_id, record), error in zip(scene.records.items(), errors, strict=True):
        reported = record.base_from_camera @ from_vector(error)
        scene.records[frame_id] = replace(record, kinematic_base_from_camera=reported)
    return scene


def test_the_report_has_the_worst_frames_and_the_pages_advice(bumped):
    report = (bumped.path / "report.html").read_text()
    assert re.findall(r"<h2>Frame (\d+)", report)[:3] == ["7", "8", "9"]
    assert "between frames 6 and 7" in report
    assert "Tighten the mount and run <code>bidcd calibrate</code>" in report


def test_the_report_follows_completion_unless_the_user_has_edited_it(scenes):
    report = scenes.bumped / "report.html"
    assert 'alt="Completed"' not in report.read_text()
    scene = add_completion(scenes.bumped)
    assert 'alt="Completed"' in report.read_text()
    assert report.relative_to(scene.path) in written_files(scene)

    report.write_text("my own")
    refresh_report(scene.path)
    assert report.read_text() == "my own"


@pytest.mark.parametrize(("knocked", "step"), [(range(2, 10), 2), (range(4), 4)], ids=["early", "set right"])
def test_a_bump_displaces_the_frames_that_are_off_the_calibration_even_if_they_are_most(bumped, knocked, step):
    bump = find_mount_shift(
        with_mount_errors(bumped.path, [KNOCK * (index in knocked) for index in range(10)]), "wrist"
    )
    assert (bump.first_after, bump.displaced) == (step, list(knocked))
    assert (bump.shift_mm, bump.turn_deg) == pytest.approx((4, 1.5), abs=0.01)


def test_a_loose_mount_is_not_called_a_bump(bumped):
    scene = with_mount_errors(bumped.path, [KNOCK * (index % 3 - 1) for index in range(10)])
    assert "No single bump explains that" in " ".join(finding.what for finding in findings_of(scene))
