"""Hydra composes experiments here, and only plain values travel inward."""
