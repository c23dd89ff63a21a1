"""Scenes and cameras far more varied than one cell's, from which the completion networks learn."""
