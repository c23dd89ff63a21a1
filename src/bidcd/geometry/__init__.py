"""Cameras, transforms and the workspace. Lengths are metres; `a_from_b` maps points in b to points in a."""
