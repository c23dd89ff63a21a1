"""Placing the CAD models of known parts in a fused scene. `placing.py` lists the steps."""
