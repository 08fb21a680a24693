"""Settings under which MLflow is quiet, stays off the network and gives up quickly."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# MLflow reads these on import and from background threads, so they stay set.
_LASTING = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
# MLflow's own defaults wait minutes for a dead server; here the next sync is the retry.
_WHILE_IN_USE = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "5",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
}


@contextmanager
def quiet_mlflow() -> Iterator[None]:
    """Import and use MLflow inside this. Variables that the user has set are respected."""
    for name, value in _LASTING.items():
        os.environ.setdefault(name, value)
    added = {name: value for name, value in _WHILE_IN_USE.items() if name not in os.environ}
    os.environ.update(added)
    disabled = logging.root.manager.disable
    logging.disable(max(disabled, logging.WARNING))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)
        for name in added:
            os.environ.pop(name, None)
