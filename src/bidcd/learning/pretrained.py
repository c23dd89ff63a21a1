"""Other people's networks: their weights come from the Hugging Face hub, and fill the ONNX graphs that we ship."""

import errno
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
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
DISK_ERRORS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES
REMEDY = f"With internet access, run `bidcd weights -o FOLDER`, and set {FOLDER_VARIABLE}=FOLDER here."

_spare_folder: ContextVar[Path | None] = ContextVar("spare_folder", default=None)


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
        folder = named_folder()
        spare = _spare_folder.get()
        if folder is None and spare and os.access(self._path_in(spare), os.R_OK):
            folder = spare
        return self._from_folder(folder) if folder else self._from_hub()

    def copy_into(self, folder: Path) -> Path:
        """Put the hub's file where `read` looks for it when BIDCD_PRETRAINED names this folder."""
        path = self._path_in(folder)
        write_atomically(path, self._from_hub())
        return path

    def _path_in(self, folder: Path) -> Path:
        return folder / self.repository / HUB_FILE

    def _from_folder(self, folder: Path) -> bytes:
        path = self._path_in(folder)
        content = _read_file(path)
        if not self._is_expected(content):
            raise WeightsUnavailableError(f"{path} is cut off, or is not the weights of {self.repository}. {REMEDY}")
        return content

    def _from_hub(self) -> bytes:
        """Read the hub's cached file. The cache checks only sizes, so a wrong file is downloaded once more."""
        for is_forced in (False, True):
            path = self._download(is_forced)
            content = _read_file(path)
            if self._is_expected(content):
                self._remove_killed_downloads(path)
                return content
        raise WeightsUnavailableError(
            f"The download of {self.repository} gave the wrong bytes. Is a proxy or a mirror in the way? {REMEDY}"
        )

    def _remove_killed_downloads(self, cached: Path) -> None:
        """Remove the pieces of this file that the hub's client would otherwise keep for ever."""
        blobs = cached.parents[2] / "blobs"  # the cached file is snapshots/REVISION/FILE
        for piece in blobs.glob(f"{self.sha256}*.incomplete"):
            with suppress(OSError):  # the cache may be another user's
                piece.unlink()

    def _is_expected(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256

    def _download(self, is_forced: bool) -> Path:
        from huggingface_hub import constants, hf_hub_download  # slow to import, and most scenes never need it

        try:
            return Path(hf_hub_download(self.repository, HUB_FILE, revision=self.revision, force_download=is_forced))
        except Exception as error:  # the hub's client lets through the errors of whichever transport it uses
            if isinstance(error, OSError) and error.errno in DISK_ERRORS:
                raise WeightsUnavailableError(
                    f"Cannot store the weights of {self.repository} in {constants.HF_HUB_CACHE}: {error.strerror}. "
                    "Set HF_HOME to a folder that has room and can be written to."
                ) from error
            raise WeightsUnavailableError(
                f"Cannot download the weights of {self.repository} ({type(error).__name__}). {REMEDY}"
            ) from error


def _read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise WeightsUnavailableError(f"Cannot read {path}: {error.strerror}. {REMEDY}") from None


def named_folder() -> Path | None:
    """Return the folder that BIDCD_PRETRAINED names, as an absolute path."""
    folder = os.environ.get(FOLDER_VARIABLE)
    return Path(folder).expanduser().absolute() if folder else None


@contextmanager
def also_looking_in(folder: Path | None) -> Iterator[None]:
    """Let this thread take weights from a folder, if that has them, in place of downloading them."""
    token = _spare_folder.set(folder)
    try:
        yield
    finally:
        _spare_folder.reset(token)


def filled_graph(name: str, weights: bytes) -> onnxruntime.InferenceSession:
    """Load a shipped graph, whose tensors are byte ranges of the weights file that it was exported from."""
    options = onnxruntime.SessionOptions()
    content = np.frombuffer(weights, np.uint8)
    options.add_external_initializers_from_files_in_memory([HUB_FILE], [content], [len(content)])
    return onnx_session((GRAPHS / name).read_bytes(), options)
