"""The scene folder: a BOP scene with more layers. See docs/formats.md."""
