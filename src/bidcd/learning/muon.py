"""The Muon optimiser (Jordan et al., 2024) in float32.

PyTorch's own insists on bfloat16, which on a CPU without it takes longer than the rest of a training step.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

MOMENTUM = 0.95
NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.7750, 2.0315
NEWTON_SCHULZ_ITERATIONS = 5
TURN = 3.0  # radians a step at a learning rate of 1, which lets Adam and Muon share a rate


class Muon(Optimizer):
    """Turns each weight matrix along its orthogonalised momentum, and keeps its norm.

    In a network without normalisation, matrices that are free to grow multiply the deep layers' activations until
    the layer that reads them switches off for good.
    """

    def __init__(self, matrices: Iterable[Tensor], rate: float) -> None:
        super().__init__(matrices, {"lr": rate})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in group["params"]:
                mean = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
                mean.lerp_(matrix.grad, 1 - MOMENTUM)
                direction = _orthogonalised(matrix.grad.lerp(mean, MOMENTUM))
                norm = matrix.norm()
                matrix.sub_(direction * norm, alpha=TURN * group["lr"] / min(matrix.shape) ** 0.5)
                matrix.mul_(norm / matrix.norm())


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz iteration: every singular value ends near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / torch.linalg.norm(matrix).clamp(min=1e-7)
    for _ in range(NEWTON_SCHULZ_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
