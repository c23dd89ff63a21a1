class BidcdError(Exception):
    """A problem that the user can fix. The message names the cause and, where it can, the remedy."""
