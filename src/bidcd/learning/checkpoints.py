"""Stored weights, which describe the network they belong to, and the state that resumes a run."""

import io
import json
import pickle
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from bidcd.atomic import write_atomically
from bidcd.errors import BidcdError
from bidcd.learning.description import METADATA_KEY, Description, describe, read_description, with_present_name

CHECKPOINT_VERSION = 4
CHECKSUM_KEY = "crc32"  # in the description of stored weights


def save_weights(path: Path, module: nn.Module, description: Description) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in module.state_dict().items()}
    metadata = {METADATA_KEY: describe(description | {CHECKSUM_KEY: _checksum(tensors)})}
    write_atomically(path, save(tensors, metadata))


def load_weights(path: Path) -> tuple[dict[str, Tensor], Description]:
    """Read a file's tensors and description. The tensors must match the file's checksum, if it has one."""
    try:
        with safe_open(path, "pt") as stored:
            names = stored.keys()
            tensors = {name: stored.get_tensor(name) for name in names}
            description = read_description(stored.metadata() or {}, path)
    except SafetensorError as error:
        raise BidcdError(f"{path} is damaged, or not a .safetensors file: {error}") from None
    # An interrupted copy can have the full size and end in zeros, which the format itself would accept.
    checksum = description.pop(CHECKSUM_KEY, None)
    if checksum is not None and checksum != _checksum(tensors):
        raise BidcdError(f"{path} is damaged: its weights are not those that were saved. Copy it again.")
    return tensors, description


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].numpy().tobytes(), checksum)
    return checksum


def save_checkpoint(path: Path, step: int, recipe: Mapping[str, Any], parts: Mapping[str, Any]) -> None:
    """Store the state of a run's `parts`: its modules and optimisers.

    `recipe` is whatever must be the same for the run to be resumed.
    """
    content = io.BytesIO()
    states = {name: part.state_dict() for name, part in parts.items()}
    torch.save({"version": CHECKPOINT_VERSION, "step": step, "recipe": json.dumps(recipe), "states": states}, content)
    write_atomically(path, content.getvalue())


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Read the `version`, `step`, `recipe` and `states` of a run. The recipe's model goes by its present name."""
    try:
        stored: dict[str, Any] = torch.load(path, "cpu", weights_only=True)
    except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
        raise BidcdError(f"{path} is damaged. Remove it to start the run again.") from None
    if not (isinstance(stored, dict) and "version" in stored and "recipe" in stored):
        raise BidcdError(f"{path} was not written by bidcd train. Choose another output folder.")
    if stored["version"] > CHECKPOINT_VERSION:
        raise BidcdError(f"{path} has format version {stored['version']}. Upgrade bidcd to resume it.")
    recipe = json.loads(stored["recipe"])
    if stored["version"] < 3 and "model" in recipe:
        recipe["model"] = with_present_name(recipe["model"])
    if stored["version"] < 4 and "preservation" in recipe:
        del recipe["preservation"]["kind"]  # CUT had other preservation losses besides equation 2
    return stored | {"recipe": recipe}


def restore_checkpoint(path: Path, recipe: Mapping[str, Any], parts: Mapping[str, Any]) -> int:
    """Load a run's state into `parts`, and return the number of steps done. A different recipe is refused."""
    stored = read_checkpoint(path)
    before, now = stored["recipe"], json.loads(json.dumps(recipe))
    if stored["version"] == 1:
        now.pop("starting model", None)  # which it did not record
    if changed := [key for key in now if now[key] != before.get(key)]:
        raise BidcdError(
            f"{path.parent} holds a run with different {', '.join(changed)}. "
            "Repeat its command to resume it, or choose another output folder."
        )
    if stored["version"] == 1 and "forecast" in stored["states"]:
        _drop_forecast_offset(stored["states"])
    for name, part in parts.items():
        part.load_state_dict(stored["states"][name])
    return int(stored["step"])


def _drop_forecast_offset(states: dict[str, Any]) -> None:
    """Migrate from version 1, in which the GAN's hole forecast had one more parameter, as its first."""
    del states["forecast"]["offset"]
    optimiser = states["forecast Adam"]
    offset_id = optimiser["param_groups"][0]["params"].pop(0)
    del optimiser["state"][offset_id]
