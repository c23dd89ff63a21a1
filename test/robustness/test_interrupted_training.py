"""Runs of training that are killed as they finish, or that meet each other."""

import threading

import pytest
import torch
from kills import states_left_by_kills

from bidcd.errors import BidcdError
from bidcd.learning import runs
from bidcd.learning.checkpoints import load_weights, read_checkpoint, save_weights
from bidcd.learning.devices import Devices
from bidcd.learning.model_files import FLOAT_ONNX_FILE, ONNX_FILE, WEIGHTS_FILE
from bidcd.learning.network import StoredNetwork
from bidcd.progress import silent


class LabelledNetwork(StoredNetwork):
    """Its files hold only its name."""

    new = example = None

    def save(self, path):
        path.write_text(self.architecture)

    export = save


def test_a_lengthened_run_never_keeps_a_graph_of_its_earlier_weights(tmp_path):
    run = tmp_path / "run"
    run.mkdir()
    for name in (WEIGHTS_FILE, ONNX_FILE, FLOAT_ONNX_FILE):
        (run / name).write_text("earlier")
    later = LabelledNetwork("later", {}, torch.nn.Identity())
    for state in states_left_by_kills(run, lambda: later.finish(run)):
        assert len({path.read_text() for path in state.glob("model*")}) == 1
    assert {path.name: path.read_text() for path in run.iterdir()} == {WEIGHTS_FILE: "later", ONNX_FILE: "later"}


def test_a_second_command_cannot_train_in_the_same_folder(tmp_path, monkeypatch):
    started, may_end = threading.Event(), threading.Event()

    def fit(*arguments, **options):
        if not started.is_set():
            started.set()
            may_end.wait()

    def train():
        runs.Schedule().fit(None, tmp_path / "run", Devices(torch.device("cpu")), print, silent)

    monkeypatch.setattr(runs, "fit", fit)
    first = threading.Thread(target=train, daemon=True)
    first.start()
    started.wait()
    with pytest.raises(BidcdError, match="run is in use for training"):
        train()
    may_end.set()
    first.join()
    train()


def test_weights_whose_copy_ends_in_zeros_are_refused(tmp_path):
    path = tmp_path / WEIGHTS_FILE
    save_weights(path, torch.nn.Linear(8, 8), {"architecture": "linear"})
    assert load_weights(path)[1].keys() == {"architecture", "version"}
    path.write_bytes(path.read_bytes()[:-40] + bytes(40))
    with pytest.raises(BidcdError, match="is damaged"):
        load_weights(path)


@pytest.mark.parametrize("content", [{"epoch": 3}, [1, 2]])
def test_another_programs_checkpoint_is_named_as_such(tmp_path, content):
    torch.save(content, tmp_path / "checkpoint.pt")
    with pytest.raises(BidcdError, match="not written by bidcd train"):
        read_checkpoint(tmp_path / "checkpoint.pt")
