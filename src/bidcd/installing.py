"""Telling users how to get a library that their install lacks."""

EXTRAS = {
    "cluster": ("dask", "distributed"),
    "train": ("onnx", "onnxscript", "safetensors", "tensorboard", "timm", "torch", "torchvision"),
}
SYSTEM_LIBRARIES = "sudo apt-get install libusb-1.0-0 libgl1 libegl1 libgomp1"


def install_command(module: str) -> str:
    """The command that installs a module. It names the checkout, as bidcd is on no package index."""
    package = module.partition(".")[0]
    extra = next((f"[{name}]" for name, packages in EXTRAS.items() if package in packages), "")
    return f"python -m pip install '.{extra}' (in a bidcd checkout)"


def describe_import_error(error: ImportError) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"This needs {error.name}. Run: {install_command(error.name or '')}"
    return f"{error}. If that is one of Open3D's system libraries, run: {SYSTEM_LIBRARIES}"
