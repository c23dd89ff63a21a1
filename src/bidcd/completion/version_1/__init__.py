"""The `nlspn-fast` of model format 1, so that models and runs stored in that format still work."""
