"""The paper's Algorithms 1–3: from posed frames to ground-truth depth. See docs/ground-truth.md."""
