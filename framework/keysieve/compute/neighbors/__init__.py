"""The k nearest rows: the one search behind k-means, word assignment and matching."""

from keysieve.compute.neighbors.clustering import kmeans
from keysieve.compute.neighbors.index import NeighborIndex

__all__ = ["NeighborIndex", "kmeans"]
