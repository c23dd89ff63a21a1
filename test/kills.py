"""What `kill -9` would leave on the disk, without the cost of a process for each moment."""

import shutil
from pathlib import Path

import pytest


def states_left_by_kills(folder, action):
    """Do something, and return copies of a folder as it was before each rename. Nobody holds the copies' locks."""
    states = []

    def copying_first(rename):
        def copy_and_rename(path, target):
            states.append(shutil.copytree(folder, folder.with_name(f"killed_{len(states)}"), symlinks=True))
            return rename(path, target)

        return copy_and_rename

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "rename", copying_first(Path.rename))
        patch.setattr(Path, "replace", copying_first(Path.replace))
        action()
    assert states
    return states
