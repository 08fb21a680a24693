"""A mirror of the runs in MLflow. The run folders are the record; the mirror can be rebuilt."""

from keysieve.tracking.syncing import mirror, sync

__all__ = ["mirror", "sync"]
