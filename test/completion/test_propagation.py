import math

import numpy as np
import pytest
import torch

from bidcd.completion.networks import CompletionNetwork
from bidcd.completion.propagation import RING, Propagation


def bilinear(image, y, x):
    total = 0.0
    for row in (math.floor(y), math.floor(y) + 1):
        for column in (math.floor(x), math.floor(x) + 1):
            if 0 <= row < image.shape[0] and 0 <= column < image.shape[1]:
                total += image[row, column] * (1 - abs(y - row)) * (1 - abs(x - column))
    return total


def propagate_slowly(depth, guidance, confidence, scale, steps):
    places = [(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1) if (row, column) != (0, 0)]
    for _ in range(steps):
        before, depth = depth, np.zeros_like(depth)
        for y, x in np.ndindex(depth.shape):
            offsets, weights = guidance[:16, y, x].reshape(8, 2), np.tanh(guidance[16:, y, x]) / scale
            if confidence is not None:
                weights *= [bilinear(confidence, y + down, x + right) for down, right in offsets]
            weights /= max(1, np.abs(weights).sum() + 1e-4)
            neighbours = [bilinear(before, y + down, x + right) for down, right in offsets + places]
            depth[y, x] = (1 - weights.sum()) * before[y, x] + weights @ neighbours
    return depth


@pytest.mark.parametrize("with_confidence", [False, True])
def test_propagation_equals_a_plain_loop(with_confidence):
    rng = np.random.default_rng(0)
    depth, confidence = rng.uniform(0.2, 1, (2, 2, 1, 5, 7)).astype(np.float32)
    guidance = rng.normal(0, 1.5, (2, 24, 5, 7)).astype(np.float32)
    tensors = map(torch.from_numpy, (depth, guidance, confidence)[: 2 + with_confidence])
    result = Propagation(RING, steps=3)(*tensors).detach().numpy()
    for item in range(2):
        weighting = confidence[item, 0] if with_confidence else None
        expected = propagate_slowly(depth[item, 0], guidance[item], weighting, scale=4, steps=3)
        np.testing.assert_allclose(result[item, 0], expected, atol=2e-5)


def test_mixed_precision_does_not_round_depth_or_coordinates():
    depth, guidance = torch.rand(1, 1, 4, 768), torch.randn(1, 24, 4, 768).bfloat16()
    propagation = Propagation(RING, steps=2)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = propagation(depth, guidance)
    assert torch.equal(mixed, propagation(depth, guidance.float()))


@pytest.mark.parametrize(("confidence", "millions"), [(False, 26.19), (True, 26.23)])
def test_nlspn_has_the_size_of_the_original(confidence, millions):
    module = CompletionNetwork.new("nlspn-paper", confidence=confidence).module
    assert sum(parameter.numel() for parameter in module.parameters()) / 1e6 == pytest.approx(millions, abs=0.005)
    depth, logits = module(torch.randn(2, 3, 32, 48), torch.rand(2, 1, 32, 48))
    assert (depth.shape, logits.shape, module.propagation.steps) == ((2, 1, 32, 48), (2, 2, 32, 48), 18)
