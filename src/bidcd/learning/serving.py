"""Running an exported network, without torch."""

import os
import pkgutil
import tempfile
from collections.abc import Collection, Mapping
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph, InvalidProtobuf

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.learning.description import read_description, require_architecture
from bidcd.learning.extras import needs_torch
from bidcd.learning.model_files import COMPLETION_MODEL, FLOAT_ONNX_FILE, ONNX_FILE, model_file
from bidcd.parallel import MAX_WORKERS

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"  # the first comes with onnxruntime-gpu


def has_cuda() -> bool:
    return CUDA in onnxruntime.get_available_providers()


def onnx_session(
    model: bytes, options: onnxruntime.SessionOptions, *, on_cpu: bool = False
) -> onnxruntime.InferenceSession:
    """Load a model onto this process's GPU if there is one, or else onto the cores that it may use."""
    options.intra_op_num_threads = min(len(os.sched_getaffinity(0)), MAX_WORKERS)
    # Spinning between operators would take the cores from the camera driver and the planner.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # TF32 keeps 10 bits of each number, which is half a millimetre at half a metre.
    cuda = CUDA, {"device_id": int(os.environ.get("LOCAL_RANK", 0)), "use_tf32": 0}
    return onnxruntime.InferenceSession(model, options, [cuda, CPU] if has_cuda() and not on_cpu else [CPU])


class OnnxNetwork:
    """An exported network, loaded into ONNX Runtime. Threads may share one."""

    def __init__(self, path: Path, *, on_cpu: bool = False) -> None:
        try:
            self._session = onnx_session(path.read_bytes(), onnxruntime.SessionOptions(), on_cpu=on_cpu)
        except (Fail, InvalidArgument, InvalidGraph, InvalidProtobuf):
            raise BidcdError(f"{path} is damaged, or not an ONNX model.") from None
        self.description = read_description(self._session.get_modelmeta().custom_metadata_map, path)
        # Once it has freed a block this large, glibc keeps a frame's arrays instead of faulting in new pages for each.
        np.empty(30 * 2**20, np.uint8)

    @property
    def device(self) -> str:
        return str(self._session.get_providers()[0]).removesuffix("ExecutionProvider")

    def __call__(self, inputs: Mapping[str, Array]) -> list[Array]:
        """Run the network on one item. Inputs and outputs have no batch axis."""
        batch = {name: item[None] for name, item in inputs.items()}
        return [output[0] for output in self._session.run(None, batch)]


def serve(model: str | Path, architectures: Collection[str], network_class: str) -> OnnxNetwork:
    """Load a model that is one of `architectures`, from whatever `model_file` takes.

    `network_class`, as "module:Class", is imported only to convert a .safetensors file, since it needs torch.
    """
    path = model_file(model, ONNX_FILE)
    if path.suffix.lower() == ".safetensors":
        with needs_torch(), tempfile.TemporaryDirectory() as folder:
            converted = Path(folder) / ONNX_FILE
            pkgutil.resolve_name(network_class).load(path).export(converted)
            return OnnxNetwork(converted)
    served = OnnxNetwork(path)
    float_path = path.with_name(FLOAT_ONNX_FILE)
    if served.device == "CUDA" and path.name == ONNX_FILE and float_path.is_file():
        served = OnnxNetwork(float_path)  # CUDA lacks the 8-bit operators, and leaves them to the CPU
    require_architecture(served.description, architectures, path)
    return served


def describe_provider() -> str:
    """Say what the shipped model runs on, or raise if onnxruntime-gpu is installed and yet CUDA is not used."""
    device = OnnxNetwork(model_file(COMPLETION_MODEL, ONNX_FILE)).device
    if device != "CUDA" and (problem := cuda_problem()):
        raise BidcdError(problem)
    return f"run on {device}, with ONNX Runtime {onnxruntime.__version__}"


def cuda_problem() -> str | None:
    """Say why a network that is not on CUDA should have been, if onnxruntime-gpu is installed."""
    if not any(distributions(name="onnxruntime-gpu")):
        return None
    if has_cuda():
        return "onnxruntime-gpu cannot load CUDA, so networks run on the CPU. Install the CUDA and cuDNN that it needs."
    return (
        "onnxruntime has overwritten onnxruntime-gpu, so networks run on the CPU. "
        "Run: pip uninstall --yes onnxruntime onnxruntime-gpu && pip install onnxruntime-gpu"
    )


def architecture_of(path: Path) -> str:
    if path.suffix.lower() != ".safetensors":
        return str(OnnxNetwork(path).description["architecture"])
    with needs_torch():
        from bidcd.learning.checkpoints import load_weights
    return str(load_weights(path)[1]["architecture"])
