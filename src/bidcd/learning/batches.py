"""Making a task's batches ahead of the steps that need them."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import cv2
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from bidcd.geometry.arrays import Array
from bidcd.learning.devices import Devices
from bidcd.parallel import parallel_map

MakeBatch = Callable[[int], Mapping[str, Array]]  # from the number of a step


@dataclass(frozen=True)
class _Steps(Dataset[Mapping[str, Array]]):
    make_batch: MakeBatch

    def __getitem__(self, step: int) -> Mapping[str, Array]:
        return self.make_batch(step)


def batches_from_threads(make_batch: MakeBatch, steps: range, devices: Devices) -> Iterator[dict[str, Tensor]]:
    return map(devices.tensors, parallel_map(make_batch, steps))


def batches_from_processes(make_batch: MakeBatch, steps: range, devices: Devices) -> Iterator[dict[str, Tensor]]:
    """Make batches in forked processes. Threads wait for each other and the training loop, and would starve a GPU."""
    cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    loader = DataLoader(
        _Steps(make_batch),
        batch_size=None,
        sampler=steps,
        num_workers=max(cores - 1, 1),
        pin_memory=devices.device.type == "cuda",
        worker_init_fn=lambda _: cv2.setNumThreads(0),
        multiprocessing_context="fork",
    )
    for batch in loader:
        yield {name: tensor.to(devices.device, non_blocking=True) for name, tensor in batch.items()}
