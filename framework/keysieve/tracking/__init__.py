"""A mirror of the runs in MLflow. The run folders are the record; the mirror can be rebuilt."""

from keysieve.tracking.mirror import sync

__all__ = ["sync"]
