"""The built-in plugins. They arrive through the same entry point and hooks as anyone's."""

from keysieve_plugins.datasets import keysieve_datasets
from keysieve_plugins.detectors import keysieve_detectors
from keysieve_plugins.encoders import keysieve_encoders
from keysieve_plugins.matchers import keysieve_matchers
from keysieve_plugins.metrics import keysieve_metrics
from keysieve_plugins.reducers import keysieve_reducers
from keysieve_plugins.selectors import keysieve_selectors
from keysieve_plugins.tasks import keysieve_tasks

__all__ = [
    "keysieve_datasets",
    "keysieve_detectors",
    "keysieve_encoders",
    "keysieve_matchers",
    "keysieve_metrics",
    "keysieve_reducers",
    "keysieve_selectors",
    "keysieve_tasks",
]
