"""Where training runs: one CPU or GPU, or one of each of the processes that torchrun started."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from bidcd.geometry.arrays import Array

BARRIER_TIMEOUT = timedelta(hours=24)  # the others wait while the main process fuses a dataset of bags


@dataclass(frozen=True)
class Devices:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def synchronised(self, module: nn.Module) -> nn.Module:
        """Wrap a module for training steps, so that gradients are averaged over all processes."""
        return DistributedDataParallel(module) if self.count > 1 else module

    def tensors(self, batch: Mapping[str, Array]) -> dict[str, Tensor]:
        return {name: torch.from_numpy(array).to(self.device) for name, array in batch.items()}

    def mixed_precision(self) -> torch.autocast:
        """Compute in bfloat16 where the hardware has it. Emulated, it is slower than float32."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
        return torch.autocast(self.device.type, torch.bfloat16, enabled=native)

    @contextmanager
    def main_first(self) -> Iterator[None]:
        """Make the other processes wait until the main one has been through the block, so that they find its files."""
        if not self.is_main:
            distributed.barrier()
        yield
        if self.is_main and self.count > 1:
            distributed.barrier()


@contextmanager
def training_devices() -> Iterator[Devices]:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if not distributed.is_torchelastic_launched():
        yield Devices(device)
        return
    distributed.init_process_group(timeout=BARRIER_TIMEOUT)
    try:
        yield Devices(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
