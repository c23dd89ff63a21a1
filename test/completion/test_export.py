import numpy as np
import pytest
import torch

from bidcd.errors import BidcdError
from bidcd.learning.export import export_onnx


class OtherWhenExported(torch.nn.Module):
    def forward(self, image):
        return (image + torch.compiler.is_exporting(),)


def test_an_export_that_differs_from_pytorch_is_not_written(tmp_path):
    with pytest.raises(BidcdError, match="differs from PyTorch"):
        export_onnx(OtherWhenExported(), {}, tmp_path / "model.onnx", [{"image": np.ones((1, 4, 4), "f4")}], ["out"])
    assert not list(tmp_path.iterdir())
