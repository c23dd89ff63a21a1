"""Algorithm 2, first half: one joint fit of the poses, the cameras' mounts and their depth errors."""
