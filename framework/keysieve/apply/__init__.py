"""Using a selector without ground truth: the Python calls, exports and the search index."""
