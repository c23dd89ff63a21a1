"""Other people's networks: their weights come from the Hugging Face hub, and fill the ONNX graphs that we ship."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime

from bidcd.atomic import write_atomically
from bidcd.errors import BidcdError
from bidcd.learning.serving import onnx_session

FOLDER_VARIABLE = "BIDCD_PRETRAINED"
HUB_FILE = "model.safetensors"
GRAPHS = Path(__file__).parent / "graphs"
REMEDY = f"With internet access, run `bidcd weights -o FOLDER`, and set {FOLDER_VARIABLE}=FOLDER here."


class WeightsUnavailableError(BidcdError):
    """A pretrained network's weights could not be had, or are not the expected ones."""


@dataclass(frozen=True)
class PretrainedWeights:
    """One exact weights file on the hub."""

    repository: str
    revision: str
    sha256: str

    def read(self) -> bytes:
        """Read and check the file, from the folder that BIDCD_PRETRAINED names, or else from the hub's cache."""
        folder = os.environ.get(FOLDER_VARIABLE)
        return self._checked(self._path_in(Path(folder).expanduser()) if folder else self._download())

    def copy_into(self, folder: Path) -> Path:
        """Put the hub's file where `read` looks for it when BIDCD_PRETRAINED names this folder."""
        content, path = self._checked(self._download()), self._path_in(folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
        return path

    def _path_in(self, folder: Path) -> Path:
        return folder / self.repository / HUB_FILE

    def _checked(self, path: Path) -> bytes:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise WeightsUnavailableError(f"Cannot read {path}: {error.strerror}. {REMEDY}") from None
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise WeightsUnavailableError(
                f"{path.resolve()} is cut off, or is not the weights of {self.repository}. Delete it. {REMEDY}"
            )
        return content

    def _download(self) -> Path:
        from huggingface_hub import hf_hub_download  # slow to import, and most scenes never need it

        try:
            return Path(hf_hub_download(self.repository, HUB_FILE, revision=self.revision))
        except Exception as error:  # the hub's client lets through the errors of whichever transport it uses
            raise WeightsUnavailableError(
                f"Cannot download the weights of {self.repository} ({type(error).__name__}). {REMEDY}"
            ) from error


def filled_graph(name: str, weights: bytes) -> onnxruntime.InferenceSession:
    """Load a shipped graph, whose tensors are byte ranges of the weights file that it was exported from."""
    options = onnxruntime.SessionOptions()
    content = np.frombuffer(weights, np.uint8)
    options.add_external_initializers_from_files_in_memory([HUB_FILE], [content], [len(content)])
    return onnx_session((GRAPHS / name).read_bytes(), options)
