"""The container's entry point, run without Docker."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

ENTRY_POINT = Path(__file__).parents[1] / "docker" / "entrypoint.sh"
USER, GROUP = 1234, 2345

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="a container starts as root")


@pytest.fixture
def folder():
    """Unlike pytest's own, it lets another user in."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        for path in "ws/venv/bin/activate", "ws/install/setup.bash", "my driver/install/arm/share/ament_index/entry":
            (folder / path).parent.mkdir(parents=True)
            (folder / path).touch()
        (folder / "out").mkdir()
        yield folder


def enter(folder, script):
    settings = {"BIDCD_WORKSPACE": f"{folder}/ws", "DRIVER_WORKSPACE": f"{folder}/my driver", "AMENT_PREFIX_PATH": "/a"}
    command = ["bash", ENTRY_POINT, "/bin/sh", "-c", script]
    return subprocess.run(command, cwd=folder / "out", env=os.environ | settings, capture_output=True, text=True)


def test_the_command_runs_as_the_owner_of_the_output_and_finds_the_drivers_packages(folder):
    os.chown(folder / "out", USER, GROUP)
    result = enter(folder, 'mkdir "$HOME" && echo "$AMENT_PREFIX_PATH"')
    assert result.stdout == f"/a:{folder}/my driver/install/arm\n", result.stderr
    made = (folder / "out" / ".home").stat()
    assert (made.st_uid, made.st_gid) == (USER, GROUP)


@pytest.mark.skipif("4294967295" not in Path("/proc/self/uid_map").read_text(), reason="root is a mapped user here")
def test_an_output_folder_of_roots_is_refused(folder):
    result = enter(folder, "echo ran")
    assert (result.returncode, result.stdout) == (1, "")
    assert "sudo chown" in result.stderr
