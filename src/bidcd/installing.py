"""Telling users how to get a library that their install lacks."""

import re
import shlex
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

EXTRAS = {
    "cluster": ("dask", "distributed"),
    "train": ("onnx", "onnxscript", "safetensors", "tensorboard", "timm", "torch", "torchvision"),
}
CHECKOUT = Path(__file__).parents[2]  # if bidcd runs from one


def install_command(module: str) -> str:
    """Give the command that installs a module for this Python, from any folder and however bidcd was installed.

    It never asks for bidcd by name, since bidcd is on no package index.
    """
    package = module.partition(".")[0]
    extra = next((name for name, packages in EXTRAS.items() if package in packages), None)
    suffix = f"[{extra}]" if extra else ""
    if (CHECKOUT / "src" / "bidcd").is_dir() and (CHECKOUT / "setup.py").is_file():
        return _pip_install("--editable", f"{CHECKOUT}{suffix}")
    try:
        requirements = _requirements(extra)
    except metadata.PackageNotFoundError:
        return f"python -m pip install '.{suffix}' (in a bidcd checkout)"
    missing = [requirement for requirement in requirements if not _is_installed(requirement)]
    return _pip_install(*(missing or requirements))


def repair_command(module: str) -> str:
    """Give the command that installs a broken module again, in the same version."""
    if names := metadata.packages_distributions().get(module.partition(".")[0]):
        pinned = [f"{name}=={metadata.version(name)}" for name in dict.fromkeys(names)]
        return _pip_install("--force-reinstall", "--no-deps", *pinned)
    return install_command(module)


def describe_import_error(error: ImportError) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"This needs {error.name}. Run: {install_command(error.name or '')}"
    return f"{error}. To check the install, run: bidcd doctor"


def _pip_install(*arguments: str) -> str:
    has_numpy_1 = _is_installed("numpy") and metadata.version("numpy").startswith("1.")
    keep_numpy = ["numpy<2"] if has_numpy_1 and "--no-deps" not in arguments else []  # ROS's binaries need it
    return shlex.join([sys.executable, "-m", "pip", "install", *arguments, *keep_numpy])


def _requirements(extra: str | None) -> list[str]:
    """List what the installed bidcd requires, with one extra if that is given."""
    requirements = []
    for line in metadata.requires("bidcd") or []:
        requirement, _, marker = line.partition(";")
        if "extra" not in marker:
            requirements.append(line)
        elif marker.strip() == f'extra == "{extra}"':
            requirements.append(requirement.strip())
    return requirements


def _is_installed(requirement: str) -> bool:
    name = re.split(r"[^\w.-]", requirement)[0]
    # Another distribution may give the module, as onnxruntime-gpu does.
    return any(metadata.distributions(name=name)) or (name.isidentifier() and find_spec(name) is not None)
