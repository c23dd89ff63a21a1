"""A recording is a bag or a scene folder: either gives frames."""

from bidcd.recordings.finding import is_recording, open_scene, recording_name, recordings_in
from bidcd.recordings.opening import TRUTH_FOLDER, open_recording
from bidcd.recordings.recording import Recording

__all__ = [
    "TRUTH_FOLDER",
    "Recording",
    "is_recording",
    "open_recording",
    "open_scene",
    "recording_name",
    "recordings_in",
]
