"""Installs on which numba, left to itself, does not start."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bidcd

PACKAGE = Path(bidcd.__file__).parent
USE_A_KERNEL = (
    "import numpy; from bidcd.geometry.projection import is_inside; print(is_inside(numpy.eye(3), 1.0, 1.0))\n"
)


def run(environment, *arguments):
    result = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    return result.stdout + result.stderr


def numba_line(environment):
    return run(environment, "-c", "from bidcd.capture.checkup import _check_compiler; print(_check_compiler())")


def with_first_on_path(folder):
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(PACKAGE.parent)])}


@pytest.fixture
def read_only(tmp_path):
    """Files stand where cache folders would be made, since root can write whatever the permissions say."""
    copy = shutil.copytree(PACKAGE, tmp_path / "bidcd", ignore=shutil.ignore_patterns("__pycache__", "weights"))
    for folder in (copy, copy / "geometry"):
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    (temporary := tmp_path / "tmp").mkdir()
    places = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "TMPDIR": str(temporary), "NUMBA_CACHE_DIR": ""}
    return with_first_on_path(tmp_path) | places


def test_an_old_coverage_does_not_break_numba(tmp_path):
    (tmp_path / "coverage.py").write_text("import types\n__version__ = '7.4.4'")  # which has no types.Tracer either
    program = USE_A_KERNEL + "import coverage; print(coverage.__version__)"
    assert run(with_first_on_path(tmp_path), "-c", program).split() == ["True", "7.4.4"]


def test_a_read_only_install_and_home_cache_kernels_in_a_private_folder(read_only, tmp_path):
    assert run(read_only, "-c", USE_A_KERNEL) == "True\n"
    (folder,) = (tmp_path / "tmp").iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700
    assert list(folder.rglob("projection.is_inside*"))


def test_a_folder_that_others_can_write_to_is_no_cache(read_only, tmp_path):
    (folder := tmp_path / "tmp" / f"bidcd-kernels-{os.getuid()}").mkdir()
    folder.chmod(0o777)
    assert numba_line(read_only).startswith("warn  numba          Kernels run, but")
    assert not list(folder.iterdir())


def test_doctor_notices_a_numba_that_imports_but_cannot_compile(tmp_path):
    (tmp_path / "numba.py").write_text("def njit(*_, **__): raise OSError('no LLVM')")
    assert numba_line(with_first_on_path(tmp_path)).startswith("FAIL  numba          Kernels do not run (OSError: no")
