"""What the parts of scene.json share."""

from pydantic import ConfigDict

from bidcd.config.settings import Settings


class Record(Settings):
    """A part of scene.json. Keys that bidcd does not know, such as a user's own, are kept."""

    model_config = ConfigDict(extra="allow")
