import pytest

from bidcd.capture import network
from bidcd.capture.arm_feed import ArmFeed
from bidcd.capture.waiting import NotReadyError
from bidcd.messages import encoding, topics

DRIVER, GRIPPER, COPY = "/franka/joint_states", "/gripper/joint_states", topics.JOINT_STATES
SETTLE = 0.3


class Clock:
    now_ns = 10**18

    def time_ns(self):
        return self.now_ns


@pytest.fixture
def play(monkeypatch):
    """`play(arm, seconds, (topic, {joint: angle}), ...)` sends those at 10 Hz, on a clock that it advances."""
    clock = Clock()
    monkeypatch.setattr(network, "time", clock)

    def play(arm, seconds, *states):
        for _ in range(round(10 * seconds)):
            clock.now_ns += 10**8
            for topic, angles in states:
                arm.add(encoding.joints_message(clock.now_ns, angles, list(angles.values())).cdr, topic)
        return clock.now_ns

    return play


def feed(sources, joints=()):
    arm = ArmFeed(joints)
    arm.sources = sources
    return arm


def test_a_frozen_arm_is_not_kept_alive_by_republished_states(play):
    arm = feed([DRIVER], ["elbow"])
    play(arm, 1, (DRIVER, {"elbow": 0.5}), (COPY, {"elbow": 0.5, "finger": 0}))
    assert arm.positions().tolist() == [0.5]
    assert [message.topic for message in arm.messages] == [topics.JOINT_STATES]
    play(arm, 2, (COPY, {"elbow": 0.5, "finger": 0}))
    with pytest.raises(NotReadyError, match=f"{DRIVER} has been silent for 2 s"):
        arm.rested_ns(SETTLE)


@pytest.mark.parametrize(("own", "gripper"), [(DRIVER, GRIPPER), (COPY, COPY)])
def test_a_live_gripper_does_not_vouch_for_a_dead_arm(play, own, gripper):
    arm = feed({own, gripper})
    play(arm, 1, (own, {"elbow": 0.5}), (gripper, {"finger": 0.01}))
    assert arm.positions().tolist() == [0.5, 0.01]
    play(arm, 2, (gripper, {"finger": 0.01}))
    with pytest.raises(NotReadyError, match=f"{own} has been silent"):
        arm.positions()


@pytest.mark.parametrize("joints", [(), ["elbow"]])
@pytest.mark.parametrize("sources", [[], [DRIVER, GRIPPER]])
def test_an_arm_that_was_frozen_from_the_start_has_no_position(play, sources, joints):
    arm = feed(sources, joints)
    play(arm, 1, (GRIPPER, {"finger": 0}), (COPY, {"elbow": 0.5, "finger": 0}))
    with pytest.raises(NotReadyError, match="Is the arm's driver running"):
        arm.positions()


def test_the_arm_rests_only_once_the_states_behind_tf_have_caught_up(play):
    arm = feed([DRIVER], ["elbow"])
    stale_ns = play(arm, 1, (DRIVER, {"elbow": 0.5}), (COPY, {"elbow": 0.499}))
    with pytest.raises(NotReadyError, match="does not put elbow where the driver does, so tf is wrong"):
        arm.rested_ns(SETTLE)
    play(arm, 1, (DRIVER, {"elbow": 0.5}), (COPY, {"elbow": 0.5001}))
    assert arm.rested_ns(SETTLE) == stale_ns + round(SETTLE * 1e9)
