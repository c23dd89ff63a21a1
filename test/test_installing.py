import shlex
import sys
from importlib import metadata
from pathlib import Path

import pytest

from bidcd import installing
from bidcd.installing import describe_import_error, install_command, repair_command

REQUIREMENTS = [
    "numpy>=1.26",
    "absent-base>=2",
    'absent-x86>=4; platform_machine == "x86_64"',
    'absent-train>=2.9; extra == "train"',
    'absent-cluster; extra == "cluster"',
]


def pip_arguments(command):
    words = shlex.split(command)
    assert words[:4] == [sys.executable, "-m", "pip", "install"]
    return [word for word in words[4:] if word != "numpy<2"]


@pytest.mark.parametrize(("module", "extra"), [("torch.nn", "[train]"), ("distributed", "[cluster]"), ("scipy", "")])
def test_a_checkout_is_installed_again_with_the_extra(monkeypatch, module, extra):
    checkout = Path(__file__).parents[1]
    monkeypatch.setattr(installing, "CHECKOUT", checkout)
    command = describe_import_error(ModuleNotFoundError(name=module)).removeprefix(f"This needs {module}. Run: ")
    assert pip_arguments(command) == ["--editable", f"{checkout}{extra}"]


def test_any_other_install_gets_the_libraries_that_it_lacks(monkeypatch, tmp_path):
    monkeypatch.setattr(installing, "CHECKOUT", tmp_path)
    monkeypatch.setattr(metadata, "requires", lambda _: REQUIREMENTS)
    assert pip_arguments(install_command("scipy")) == REQUIREMENTS[1:3]
    assert pip_arguments(install_command("torch")) == [*REQUIREMENTS[1:3], "absent-train>=2.9"]


@pytest.mark.parametrize(("version", "is_held"), [("1.26.4", True), ("2.4.6", False)])
def test_the_numpy_that_ros_needs_is_kept(monkeypatch, version, is_held):
    monkeypatch.setattr(metadata, "version", lambda _: version)
    assert ("numpy<2" in shlex.split(install_command("torch"))) == is_held


def test_a_broken_library_is_installed_again_in_the_same_version():
    assert "bidcd doctor" in describe_import_error(ImportError("libtbb.so: cannot open shared object file"))
    pinned = f"numba=={metadata.version('numba')}"
    assert pip_arguments(repair_command("numba")) == ["--force-reinstall", "--no-deps", pinned]
