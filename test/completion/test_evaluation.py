from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from known_scene import CAMERA

from bidcd.completion import Completion, Source
from bidcd.completion.evaluation import (
    COMPLETED,
    PLAIN_FILL,
    RAW_MEASURED,
    TRUSTED,
    CompletionCase,
    CompletionEvaluation,
)
from bidcd.completion.grasps.scoring import JAWS, SUCTION
from bidcd.geometry.frame import Frame
from bidcd.workflows.evaluate import LabelledFrame, completion_case

PART = np.zeros(CAMERA.shape, bool)
PART[70:170, 145:175] = True
TRUTH = np.where(PART, 0.3, 0.34).astype(np.float32)


def glass_case(confidence, scored=TRUTH > 0):
    """The camera sees the table through the part. The model is right, with this confidence on the part."""
    frame = Frame(0, np.zeros((*CAMERA.shape, 3), np.uint8), np.full_like(TRUTH, 0.34), CAMERA, np.eye(4))
    source = np.where(PART, Source.CORRECTED, Source.MEASURED).astype(np.uint8)
    completion = Completion(TRUTH, np.where(PART, confidence, 1).astype(np.float32), source)
    return completion_case(
        SimpleNamespace(complete_frame=lambda _: completion), LabelledFrame(frame, TRUTH, scored, PART)
    )


def evaluated(*cases):
    evaluation = CompletionEvaluation()
    for case in cases:
        evaluation.add(case)
    return evaluation


def rows(table, name):
    return [line.removeprefix(name).split() for line in table.splitlines() if line.startswith(f"{name}  ")]


def test_coverage_by_hand():
    truth = np.float32([[0.4, 0.4, 0.4, 0.4, 0]])
    raw = np.float32([[0.405, 0, 0.45, 0.402, 0.3]])
    dense = np.float32([[0.405, 0.41, 0.401, 0.402, 0.3]])
    source = np.uint8([[Source.MEASURED, Source.FILLED, Source.CORRECTED, Source.MEASURED, Source.MEASURED]])
    completion = Completion(dense, np.float32([[1, 0, 1, 1, 1]]), source)
    is_part = np.array([[0, 1, 1, 0, 1]], bool)
    case = CompletionCase(np.zeros((1, 5, 3), np.uint8), raw, truth, is_part, completion, np.full_like(raw, 0.45))
    evaluation = evaluated(case, case)
    expected = {
        (RAW_MEASURED, "all"): (3 / 4, 1 / 3, 1 / 4),
        (RAW_MEASURED, "parts"): (1 / 2, 1, 0),
        (PLAIN_FILL, "all"): (1, 1, 0),
        (COMPLETED, "all"): (1, 1 / 4, 1 / 2),
        (TRUSTED, "all"): (3 / 4, 0, 1 / 2),
        (TRUSTED, "parts"): (1 / 2, 0, 1 / 2),
    }
    for key, shares in expected.items():
        coverage = evaluation.coverage[key]
        assert (coverage.covered, coverage.wrong, coverage.within_2mm) == pytest.approx(shares), key
    assert rows(evaluation.table(), "raw") == [["50.0%", "100.0%", "0.0%", "75.0%", "33.3%", "25.0%"]]


def test_grasps_come_from_the_default_output_and_add_up():
    sure, unsure = evaluated(glass_case(1)), evaluated(glass_case(0))
    assert sure.grasps[RAW_MEASURED, SUCTION].failure_share == (1, 1)
    for gripper in (SUCTION, JAWS):
        assert sure.grasps[TRUSTED, gripper].failure_share == (0, 0)
        assert unsure.grasps[TRUSTED, gripper].found == 0
    twice = evaluated(glass_case(1), glass_case(1))
    assert twice.grasps[TRUSTED, JAWS].succeeded == 2 * sure.grasps[TRUSTED, JAWS].succeeded


def test_the_workspace_limits_where_grasps_are_chosen_but_not_where_fingers_are_judged():
    upper_half = PART & (np.indices(PART.shape)[0] < 120)
    whole, half = (evaluated(glass_case(1, scored)).grasps[TRUSTED, JAWS] for scored in (PART, upper_half))
    assert 0 < half.found == half.succeeded < whole.succeeded


def test_other_models_get_rows_in_every_table():
    evaluation = evaluated(glass_case(1))
    table = evaluation.table({"before fine-tuning": evaluated(glass_case(0))})
    coverage, suction, jaws = rows(table, "before fine-tuning, default")
    assert coverage[:3] == ["0.0%", "-", "0.0%"]
    assert suction == jaws == ["0", "0", "0", "-", "0", "0", "0"]
    assert rows(table, "before fine-tuning, dense") == [["100.0%", "0.0%", "100.0%"] * 2]
    assert len(rows(table, "before fine-tuning")) == 1
    found = str(evaluation.grasps[TRUSTED, JAWS].found)
    assert rows(table, TRUSTED)[2] == [found, found, "0", "0.0%", "0", "0", "0"]
    assert max(map(len, table.splitlines())) <= 120


def test_unknown_grasps_make_the_share_that_fail_a_range():
    table = evaluated(replace(glass_case(1), truth=TRUTH * PART, whole_truth=None)).table()
    assert rows(table, TRUSTED)[2][3] == "0.0–100.0%"


def test_a_scene_without_a_parts_mask_has_grasps_and_coverage_of_all():
    evaluation = evaluated(replace(glass_case(1), is_part=None))
    assert evaluation.grasps[TRUSTED, SUCTION].succeeded > 0
    assert rows(evaluation.table(), TRUSTED)[0] == ["100.0%", "0.0%", "100.0%"]
