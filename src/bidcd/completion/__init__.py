"""Depth completion. Serving needs ONNX Runtime only; the modules that train import torch."""

from bidcd.completion.completer import Completer
from bidcd.completion.result import Completion, Source

__all__ = ["Completer", "Completion", "Source"]
