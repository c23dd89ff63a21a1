from bidcd.messages import encoding
from bidcd.messages.matching import LiveMatcher, match_stamps

MS = 1_000_000


def test_stamps_match_by_time_and_never_by_order():
    assert match_stamps([[0, 33, 99], [34, 66, 97]], 20) == [(33, 34), (99, 97)]


def test_a_match_needs_every_stream():
    assert match_stamps([[0, 33, 66], [1, 34, 67], [32, 68]], 20) == [(33, 34, 32), (66, 67, 68)]
    assert match_stamps([[0], [0], []], 20) == []


def test_a_stamp_is_used_once():
    assert match_stamps([[0, 10], [4]], 20) == [(0, 4)]


def test_three_live_streams_match_when_the_last_arrives():
    matcher, found = LiveMatcher(["colour", "left", "right"]), []
    for stream, ms in [("left", 100), ("colour", 100), ("left", 133), ("colour", 134), ("right", 133)]:
        message = encoding.joints_message(ms * MS, [], []).decoded()
        found.append(matcher.add(stream, message, now_ns=0))
    *early, match = found
    assert early == [None] * 4
    assert {stream: one.stamp_ns // MS for stream, one in match.items()} == {"colour": 134, "left": 133, "right": 133}
