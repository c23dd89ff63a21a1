"""Running an exported network, without torch."""

import os
from collections.abc import Mapping
from pathlib import Path

import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph, InvalidProtobuf

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.learning.description import read_description
from bidcd.parallel import MAX_WORKERS

PROVIDERS = "CUDAExecutionProvider", "CPUExecutionProvider"  # the first comes with onnxruntime-gpu


class Served:
    """Threads may share one."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(len(os.sched_getaffinity(0)), MAX_WORKERS)
        # Spinning between operators would take the cores from the camera driver and the planner.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = [name for name in PROVIDERS if name in onnxruntime.get_available_providers()]
        try:
            self._session = onnxruntime.InferenceSession(path.read_bytes(), options, providers)
        except (Fail, InvalidArgument, InvalidGraph, InvalidProtobuf):
            raise BidcdError(f"{path} is damaged, or not an ONNX model.") from None
        self.description = read_description(self._session.get_modelmeta().custom_metadata_map, path)

    @property
    def device(self) -> str:
        return str(self._session.get_providers()[0]).removesuffix("ExecutionProvider")

    def __call__(self, inputs: Mapping[str, Array]) -> list[Array]:
        """Inputs and outputs are one item's, without a batch axis."""
        return [output[0] for output in self._session.run(None, {name: item[None] for name, item in inputs.items()})]
