"""Collecting scenes: where the arm goes, and what is stored there. See docs/collecting.md."""
