"""The shape network: a 3D U-Net on cells of eight voxels, and a small perceptron on each voxel."""

import torch
from torch import nn
from torch.nn import functional

from bidcd.groundtruth.shaping.evidence import CHANNELS

FINE, MIDDLE, COARSE = 32, 48, 64  # the U-Net's widths
PER_VOXEL = 16
OUTPUTS = 2


class ShapeNet(nn.Module):
    """From (B, 8 × CHANNELS, X, Y, Z) cells of evidence to (B, 8 × OUTPUTS, X, Y, Z). Sides are multiples of 4."""

    def __init__(self):
        super().__init__()
        self.into_cells = Pointwise(8 * CHANNELS, FINE)
        self.fine_in = _convolution(FINE, FINE)
        self.middle_in = nn.Sequential(_convolution(FINE, MIDDLE, stride=2), _convolution(MIDDLE, MIDDLE))
        self.coarse = nn.Sequential(
            _convolution(MIDDLE, COARSE, stride=2), _convolution(COARSE, COARSE), _convolution(COARSE, MIDDLE)
        )
        self.middle_out = nn.Sequential(_convolution(MIDDLE, MIDDLE), _convolution(MIDDLE, FINE))
        self.fine_out = _convolution(FINE, FINE)
        self.out_of_cells = Pointwise(FINE, 8 * PER_VOXEL)
        self.own_evidence = Pointwise(CHANNELS, PER_VOXEL)
        self.head = Pointwise(PER_VOXEL, OUTPUTS)

    def forward(self, evidence):
        batch, _, *size = evidence.shape
        stem = self.into_cells(evidence.flatten(2)).relu().unflatten(2, size)
        fine = stem + self.fine_in(stem)
        middle = self.middle_in(fine)
        middle = middle + _enlarged(self.coarse(middle))
        fine = fine + _enlarged(self.middle_out(middle))
        fine = fine + self.fine_out(fine)

        context = self.out_of_cells(fine.flatten(2)).reshape(batch, 8, PER_VOXEL, -1)
        own = self.own_evidence(evidence.reshape(batch, 8, CHANNELS, -1))
        return (self.head((context + own).relu()).reshape(batch, 8 * OUTPUTS, *size),)


class Pointwise(nn.Linear):
    """A linear layer on the last axis but one. As a matrix product it is quicker than a 1 × 1 × 1 convolution."""

    def forward(self, features):
        return torch.matmul(self.weight, features) + self.bias[:, None].to(features.dtype)


def _convolution(inputs, outputs, stride=1):
    convolution = nn.Conv3d(inputs, outputs, 3, stride, padding=1)
    nn.init.kaiming_normal_(convolution.weight, a=1)
    return nn.Sequential(convolution, nn.ReLU())


def _enlarged(features):
    return functional.interpolate(features, scale_factor=2.0)
