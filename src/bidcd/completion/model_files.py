"""What a user may name as a model: the shipped one, a training run's folder, or a file."""

from pathlib import Path

from bidcd.errors import BidcdError

DEFAULT_MODEL = "nlspn-fast"
SHIPPED = Path(__file__).parent / "weights"
WEIGHTS_FILE, ONNX_FILE = "model.safetensors", "model.onnx"


def model_file(model: str | Path, name: str) -> Path:
    """The file that `model` is, or else the one called `name` in its folder."""
    if model == "nlspn":
        raise BidcdError("No weights ship for nlspn. Train it with bidcd train completion, and name the run's folder.")
    path = SHIPPED if model == DEFAULT_MODEL else Path(model).expanduser()
    if path.is_dir():
        path /= name
    if not path.is_file():
        raise BidcdError(f"{path} does not exist. A model is {DEFAULT_MODEL}, a finished run's folder or a model file.")
    return path
