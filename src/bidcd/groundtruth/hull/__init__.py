"""What colour adds to depth: which readings are mirror images, and the shape of faces that no reading reached.

Lengths here are in `Grid.unit`, which is 1 mm for a D415 at 0.4 m. See docs/ground-truth.md.
"""
