"""A gradient for steps that have none."""

from torch import Tensor


def straight_through(value: Tensor, stand_in: Tensor) -> Tensor:
    """Give `value`, with the gradient of `stand_in`."""
    return value.detach() + (stand_in - stand_in.detach())
