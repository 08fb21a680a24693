"""Writes kept features, and their matches, for other programs."""
