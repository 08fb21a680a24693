"""A mirror of the runs in MLflow. The run folders are the record; the mirror can be rebuilt."""

from keysieve.tracking.syncing import end_sweep, mirror, sync

__all__ = ["end_sweep", "mirror", "sync"]
