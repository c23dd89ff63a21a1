"""What a user may name as a model: a shipped one, a training run's folder, or a file."""

from pathlib import Path

from bidcd.errors import BidcdError

COMPLETION_MODEL, ACCURATE_MODEL, GAN_MODEL = "nlspn-fast", "nlspn", "sim-d415"
PAPER_MODEL = "nlspn-paper"
SHIPPED = {
    COMPLETION_MODEL: Path(__file__).parents[1] / "completion" / "weights" / COMPLETION_MODEL,
    ACCURATE_MODEL: Path(__file__).parents[1] / "completion" / "weights" / ACCURATE_MODEL,
    GAN_MODEL: Path(__file__).parents[1] / "adaptation" / "weights",
}
WEIGHTS_FILE, ONNX_FILE = "model.safetensors", "model.onnx"
FLOAT_ONNX_FILE = "model-float.onnx"  # beside an ONNX_FILE that has 8-bit layers


def model_file(model: str | Path, name: str) -> Path:
    """Find a model's file: `model` itself, or else the one called `name` in its folder."""
    if model == PAPER_MODEL:
        raise BidcdError(f"No weights ship for {model}. Train it with bidcd train completion, and name the run.")
    path = SHIPPED[model] if isinstance(model, str) and model in SHIPPED else Path(model).expanduser()
    if path.is_dir():
        path /= name
    if not path.is_file():
        raise BidcdError(
            f"{path} does not exist. A model is {', '.join(SHIPPED)}, a finished run's folder or a model file."
        )
    return path
