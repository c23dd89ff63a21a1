import queue
import threading
from functools import partial
from types import SimpleNamespace

import pytest

from bidcd.completion.live import ImagePair, Pairing, Parameters, Request, Scheduler
from bidcd.errors import BidcdError
from bidcd.geometry.depth_correction import NO_CORRECTION
from bidcd.messages.decoding import stamp_ns

MS = 1_000_000
EPOCH = 1000_000 * MS


def image(ms):
    sec, nanosec = divmod(EPOCH + ms * MS, 10**9)
    return SimpleNamespace(header=SimpleNamespace(stamp=SimpleNamespace(sec=sec, nanosec=nanosec)))


def ms_of(message):
    return (stamp_ns(message) - EPOCH) // MS


def pair(taken_ms, arrived_ms):
    return ImagePair(image(taken_ms), image(taken_ms), EPOCH + arrived_ms * MS)


@pytest.mark.parametrize(
    ("arrivals", "expected"),
    [
        ("c0 d0 d33 c33", [(0, 0), (33, 33)]),
        ("c0 c33 c66 d33 d66", [(33, 33), (66, 66)]),  # depth lags, and one is lost
        ("c0 d8 c33 d41", [(0, 8), (33, 41)]),  # the streams are not synchronised
        ("c0 d0 c11 d22 c22", [(0, 0), (22, 22)]),  # 90 Hz: a neighbour is no partner
        ("c900 d900 c933 c0 d0", [(900, 900), (0, 0)]),  # a bag loops
        ("c0 d500", []),
    ],
)
def test_pairing(arrivals, expected):
    pairing, streams = Pairing(), {"c": "colour", "d": "depth"}
    pairs = [pairing.add(streams[word[0]], image(int(word[1:])), 0) for word in arrivals.split()]
    assert [(ms_of(found.colour), ms_of(found.depth)) for found in pairs if found] == expected


def test_only_the_newest_waiting_pair_is_completed():
    started, release = queue.Queue(), threading.Event()
    scheduler = Scheduler(lambda found: started.put(ms_of(found.depth)) or partial(release.wait, 60), stream=True)
    scheduler.offer(pair(0, 0))
    first = started.get(timeout=60)
    for ms in (33, 66, 99):
        scheduler.offer(pair(ms, ms))
    release.set()
    second = started.get(timeout=60)
    scheduler.stop()
    assert (first, second, started.empty()) == (0, 99, True)


def test_a_pair_that_is_done_first_is_still_published_in_its_turn():
    started, published, second_is_done = queue.Queue(), queue.Queue(), threading.Event()

    def work(found):
        started.put(found)
        if ms_of(found.depth) == 0:
            assert second_is_done.wait(60)
        else:
            threading.Timer(0.05, second_is_done.set).start()
        return partial(published.put, ms_of(found.depth))

    scheduler = Scheduler(work, stream=True, workers=2)
    for ms in (0, 33):
        scheduler.offer(pair(ms, ms))
        started.get(timeout=60)
    order = [published.get(timeout=60) for _ in range(2)]
    scheduler.stop()
    assert order == [0, 33]


def test_a_cell_file_may_give_only_the_depth_unit(tmp_path):
    (tmp_path / "cell.yaml").write_text("streams: {cameras: {wrist: {depth_unit_mm: 0.1}}}")
    parameters = Parameters(cell=str(tmp_path / "cell.yaml"))
    assert parameters.depth_conversion("/camera/wrist") == (NO_CORRECTION, 0.1)
    with pytest.raises(BidcdError, match=r"no camera 'side'. Set `camera` to one of: wrist"):
        parameters.depth_conversion("/camera/side")


def test_a_frame_that_was_on_its_way_is_not_fresh():
    asked = EPOCH + 100 * MS
    assert pair(110, 150).is_after(asked)
    assert not pair(90, 130).is_after(asked)
    assert pair(-60_000, 130).is_after(asked)  # a replayed bag
    assert not pair(-60_000, 90).is_after(asked)


def test_requests_are_answered_with_the_stamp_or_the_cause():
    def work(found):
        if ms_of(found.depth) == 200:
            raise BidcdError("malformed")
        return lambda: None

    scheduler, answers, got = Scheduler(work, stream=False), queue.Queue(), []
    for offered, deadline in ((pair(100, 100), 1e18), (pair(200, 200), 1e18), (pair(0, 0), 0)):
        scheduler.request(Request(EPOCH + 50 * MS, lambda *answer: answers.put(answer), deadline))
        scheduler.offer(offered)
        got.append(answers.get(timeout=60))
    scheduler.stop()
    assert got == [
        (True, "1000.100000000"),
        (False, "malformed"),
        (False, "No fresh colour and depth arrived within 5 s."),
    ]
