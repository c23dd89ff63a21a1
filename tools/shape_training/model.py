"""The shape network: a 3D U-Net on cells of eight voxels, and a small perceptron on each voxel."""

import torch
from torch import nn
from torch.nn import functional

from bidcd.groundtruth.shaping.channels import INPUT_CHANNELS, OUTPUT_CHANNELS
from bidcd.groundtruth.shaping.layout import VOXELS_PER_CELL

FINE_WIDTH, MIDDLE_WIDTH, COARSE_WIDTH = 32, 48, 64  # channels at the U-Net's three levels
VOXEL_WIDTH = 16  # channels of the perceptron


class ShapeNet(nn.Module):
    """Maps (B, 8 × INPUT_CHANNELS, X, Y, Z) cells to (B, 8 × OUTPUT_CHANNELS, X, Y, Z). Sides are multiples of 4."""

    def __init__(self):
        super().__init__()
        self.into_cells = Pointwise(VOXELS_PER_CELL * INPUT_CHANNELS, FINE_WIDTH)
        self.fine_in = _convolution(FINE_WIDTH, FINE_WIDTH)
        self.middle_in = nn.Sequential(
            _convolution(FINE_WIDTH, MIDDLE_WIDTH, stride=2), _convolution(MIDDLE_WIDTH, MIDDLE_WIDTH)
        )
        self.coarse = nn.Sequential(
            _convolution(MIDDLE_WIDTH, COARSE_WIDTH, stride=2),
            _convolution(COARSE_WIDTH, COARSE_WIDTH),
            _convolution(COARSE_WIDTH, MIDDLE_WIDTH),
        )
        self.middle_out = nn.Sequential(
            _convolution(MIDDLE_WIDTH, MIDDLE_WIDTH), _convolution(MIDDLE_WIDTH, FINE_WIDTH)
        )
        self.fine_out = _convolution(FINE_WIDTH, FINE_WIDTH)
        self.out_of_cells = Pointwise(FINE_WIDTH, VOXELS_PER_CELL * VOXEL_WIDTH)
        self.own_evidence = Pointwise(INPUT_CHANNELS, VOXEL_WIDTH)
        self.head = Pointwise(VOXEL_WIDTH, OUTPUT_CHANNELS)

    def forward(self, evidence):
        batch, _, *size = evidence.shape
        stem = self.into_cells(evidence.flatten(2)).relu().unflatten(2, size)
        fine = stem + self.fine_in(stem)
        middle = self.middle_in(fine)
        middle = middle + _enlarged(self.coarse(middle))
        fine = fine + _enlarged(self.middle_out(middle))
        fine = fine + self.fine_out(fine)

        context = self.out_of_cells(fine.flatten(2)).reshape(batch, VOXELS_PER_CELL, VOXEL_WIDTH, -1)
        own = self.own_evidence(evidence.reshape(batch, VOXELS_PER_CELL, INPUT_CHANNELS, -1))
        by_voxel = self.head((context + own).relu())
        return (by_voxel.reshape(batch, VOXELS_PER_CELL * OUTPUT_CHANNELS, *size),)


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
