"""Making exact depth look like a camera's. Serving needs ONNX Runtime only; the modules that train import torch."""

from bidcd.adaptation.adapter import Adapter

__all__ = ["Adapter"]
