"""Silhouettes against the support plane, whose visual hull bounds the faces that no reading reached.

Lengths here are in `Raster.unit`, which is 1 mm for a D415 at 0.4 m. See docs/ground-truth.md.
"""
