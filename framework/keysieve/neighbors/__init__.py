"""The k nearest rows: the one search behind k-means, word assignment and matching."""

from keysieve.neighbors.clustering import kmeans
from keysieve.neighbors.index import NeighborIndex

__all__ = ["NeighborIndex", "kmeans"]
