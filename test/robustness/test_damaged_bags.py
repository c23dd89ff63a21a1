"""Whatever happens to a bag's bytes, it gives frames that could be real, or a BidcdError."""

from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from known_scene import CAMERA, assert_same_frames, bag_messages, orbit, write_bag

from bidcd.bags.bag import Bag
from bidcd.bags.index import BagIndex
from bidcd.errors import BidcdError

FRAMES = orbit(2, CAMERA.resized(16, 12))
MESSAGES = bag_messages(FRAMES)
BYTES = st.binary(min_size=1, max_size=8)


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return write_bag(FRAMES, tmp_path_factory.mktemp("damaged") / "bag")


@contextmanager
def holding(file, content):
    before = file.read_bytes()
    file.write_bytes(content)
    try:
        yield
    finally:
        file.write_bytes(before)


def overwritten(content, start, new):
    return (content[:start] + new + content[start + len(new) :])[: len(content)]


def frames_of(open_bag):
    try:
        return list(open_bag())
    except BidcdError:
        return []


@settings(max_examples=150, phases=[Phase.generate])
@given(st.integers(0, 10_000), BYTES)
def test_damage_to_the_file_never_changes_a_frame(bag, start, new):
    content = (file := bag / "bag_0.mcap").read_bytes()
    with holding(file, overwritten(content, start % len(content), new)):
        found = frames_of(lambda: Bag(bag))
    assert_same_frames(found, FRAMES[: len(found)])


@settings(max_examples=1000, phases=[Phase.generate])
@given(st.integers(0, len(MESSAGES) - 1), st.integers(0, 400), BYTES)
def test_a_message_that_was_wrong_when_it_was_recorded(index, start, new):
    messages = list(MESSAGES)
    messages[index] = replace(messages[index], cdr=overwritten(messages[index].cdr, start, new))
    storage = SimpleNamespace(path="bag", metadata={}, messages=lambda: messages, warn=lambda _: None)
    for frame in frames_of(lambda: Bag("bag", bag_index=BagIndex(storage))):
        assert frame.rgb.shape == (*frame.depth.shape, 3)
        assert np.isfinite(frame.pose).all()
        assert frame.depth.min() >= 0


@settings(max_examples=60, phases=[Phase.generate])
@given(st.integers(0, 200), st.sampled_from(["", "5", "x", "[]", "{}", "[1]", "null", "{bidcd_format: x}"]))
def test_any_value_in_the_metadata(bag, entry, value):
    lines = (bag / "metadata.yaml").read_text().splitlines()
    keys = [number for number, line in enumerate(lines) if line[2].isalpha()] + [len(lines)]
    start, end = keys[entry % (len(keys) - 1) :][:2]
    edited = [*lines[:start], f"{lines[start].partition(':')[0]}: {value}", *lines[end:]]
    with holding(bag / "metadata.yaml", "\n".join(edited).encode()):
        found = frames_of(lambda: Bag(bag))
    assert_same_frames(found, FRAMES[: len(found)])
