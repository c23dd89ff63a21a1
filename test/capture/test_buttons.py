from bidcd.capture.buttons import ABORT, CONFIRM, CONFIRMING_TIME, FINISH, OFFERED, PAUSE, RESUME, START, ButtonPanel


def panel_in(state):
    panel = ButtonPanel(record_only=False)
    panel.follow(state)
    return panel


def test_only_a_confirmed_press_sets_the_arm_moving():
    panel = panel_in("waiting")
    assert panel.press(CONFIRM, 0) is None
    assert [panel.press(START, 1), panel.press(START, 1.1)] == [None, None]
    assert CONFIRM in panel.buttons(2)
    assert panel.press(CONFIRM, 2) == "planner/start"
    assert panel.press(CONFIRM, 2.1) is None


def test_a_press_is_forgotten_with_time_and_when_the_state_changes():
    panel = panel_in("paused")
    panel.press(RESUME, 0)
    assert CONFIRM not in panel.buttons(CONFIRMING_TIME)
    assert panel.press(CONFIRM, CONFIRMING_TIME) is None
    panel.press(RESUME, 10)
    panel.follow("waiting")
    assert panel.press(CONFIRM, 11) is None


def test_stopping_takes_one_press_and_a_stale_button_does_nothing():
    panel = panel_in("collecting")
    assert [panel.press(button, 0) for button in (PAUSE, ABORT, START)] == ["planner/pause", "planner/abort", None]
    assert panel.buttons(0) == (PAUSE, ABORT)
    assert ButtonPanel(record_only=True).press(FINISH, 0) == "recorder/finish_scene"


def test_no_button_ever_takes_the_place_of_another():
    buttons = {CONFIRM, *(button for offered in OFFERED.values() for button in offered)}
    assert len({button.row for button in buttons}) == len(buttons)
