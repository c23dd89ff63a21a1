"""Correct depth on shiny industrial parts."""
