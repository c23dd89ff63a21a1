"""Where pretrained weights come from. The hub is a server of the test's own."""

import errno
import hashlib
import os
import pty
import subprocess
import sys
import termios
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bidcd.learning.pretrained import (
    FOLDER_VARIABLE,
    HUB_FILE,
    PretrainedWeights,
    WeightsUnavailableError,
    also_looking_in,
)

CONTENT = b"weights" * 1000
WEIGHTS = PretrainedWeights("someone/network", "a" * 40, hashlib.sha256(CONTENT).hexdigest())


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200 if self.server.has_weights and WEIGHTS.revision in self.path else 404)
        self.send_header("X-Repo-Commit", WEIGHTS.revision)
        self.send_header("ETag", f'"{WEIGHTS.sha256}"')
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.content)


@pytest.fixture
def hub():
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.has_weights, server.content = True, CONTENT
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def read_from(hub, home, stderr=subprocess.PIPE):
    """In a new process, since the hub's client reads its settings on import."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", FOLDER_VARIABLE))}
    settings = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(home), "no_proxy": "127.0.0.1"}
    script = f"from bidcd.learning.pretrained import PretrainedWeights; print(len({WEIGHTS!r}.read()))"
    command = sys.executable, "-c", script
    return subprocess.run(command, env=inherited | settings, stdout=subprocess.PIPE, stderr=stderr, text=True)


def test_weights_are_downloaded_once_with_a_progress_bar(hub, tmp_path):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    assert int(read_from(hub, tmp_path, terminal).stdout) == len(CONTENT)
    os.close(terminal)
    assert b"100%" in os.read(screen, 10_000)
    os.close(screen)
    hub.has_weights = False
    assert int(read_from(hub, tmp_path).stdout) == len(CONTENT)


def test_a_failed_download_says_how_to_work_offline(hub, tmp_path):
    hub.has_weights = False
    last_line = read_from(hub, tmp_path).stderr.splitlines()[-1]
    assert "Cannot download the weights of someone/network" in last_line
    assert FOLDER_VARIABLE in last_line


def test_wrong_bytes_are_never_used_and_neither_they_nor_pieces_stay_in_the_cache(hub, tmp_path):
    hub.content = CONTENT[::-1]
    assert "gave the wrong bytes" in read_from(hub, tmp_path).stderr.splitlines()[-1]
    (blob,) = tmp_path.rglob(WEIGHTS.sha256)
    blob.with_suffix(".killed.incomplete").touch()
    hub.content = CONTENT
    assert int(read_from(hub, tmp_path).stdout) == len(CONTENT)
    assert list(blob.parent.iterdir()) == [blob]


@pytest.fixture
def full_disk(monkeypatch):
    def download(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)


def test_a_full_disk_is_not_blamed_on_the_network(full_disk):
    with pytest.raises(WeightsUnavailableError, match=r"Cannot store .*No space left on device. Set HF_HOME"):
        WEIGHTS.read()


def test_a_worker_uses_the_commands_folder_if_it_sees_the_file_there(full_disk, tmp_path):
    with also_looking_in(tmp_path):
        with pytest.raises(WeightsUnavailableError, match="Cannot store"):
            WEIGHTS.read()
        (tmp_path / WEIGHTS.repository).mkdir(parents=True)
        (tmp_path / WEIGHTS.repository / HUB_FILE).write_bytes(CONTENT)
        assert WEIGHTS.read() == CONTENT
    with pytest.raises(WeightsUnavailableError, match="Cannot store"):
        WEIGHTS.read()


def test_a_named_folder_is_used_and_checked(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(WeightsUnavailableError, match=r"Cannot read .*bidcd weights -o FOLDER"):
        WEIGHTS.read()
    path = tmp_path / WEIGHTS.repository / HUB_FILE
    path.parent.mkdir(parents=True)
    path.write_bytes(CONTENT[:-1])
    with pytest.raises(WeightsUnavailableError, match="cut off"):
        WEIGHTS.read()
    path.write_bytes(CONTENT)
    assert WEIGHTS.read() == CONTENT
