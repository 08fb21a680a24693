"""Writes kept features for other programs, each in its own conventions."""
