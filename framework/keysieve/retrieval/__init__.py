"""Indexes that score queries: the shared vector index, reduction, and spatial re-ranking."""
