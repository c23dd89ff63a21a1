import sys

import pytest
from known_scene import orbit, write_folder

from bidcd import cli
from bidcd.scenes.layout import Layer
from bidcd.scenes.writer import SceneWriter


@pytest.fixture
def scene(tmp_path):
    """Alone in its folder, with truth."""
    path = write_folder(frames := orbit(4), tmp_path / "scene")
    for frame in frames:
        SceneWriter(path).add_image(Layer.DEPTH_TRUE, frame.id, frame.depth)
    return path


@pytest.fixture
def refusal(monkeypatch, capfd, caplog):
    """The one line with which a command fails. In this process, which saves a second for each of many cases."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bidcd", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        assert not capfd.readouterr().err
        assert not [record for record in caplog.records if record.exc_info]
        (line,) = str(ended.value.code).splitlines()
        assert line.startswith("Error: ")
        return line

    return run
