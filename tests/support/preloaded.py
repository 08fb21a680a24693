"""Imported once by the fork server of the fault tests, so that its children start at once."""

import os
import resource
import sys

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""

import mlflow.store.tracking.sqlalchemy_store  # noqa: F401
import numba  # noqa: F401
import scipy.sparse  # noqa: F401
import sklearn.neural_network  # noqa: F401

import keysieve.experiments.sweep  # noqa: F401
from keysieve.cli import main


def command(arguments, file_limit):
    if file_limit is not None:
        sys.dont_write_bytecode = True  # Python would leave a cut file that it can't import.
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    sys.exit(main(arguments))
