"""Typed settings, and the cell file that holds them."""
