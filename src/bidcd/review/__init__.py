"""Looking at finished scenes."""
