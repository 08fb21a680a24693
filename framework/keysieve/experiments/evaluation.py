"""Runs from Python."""

from keysieve.experiments.compose import compose
from keysieve.runs import jobs
from keysieve.runs.results import Result
from keysieve.tracking import mirror


def evaluate(*overrides: str, mlflow: bool = True) -> Result:
    """Run one experiment, as `keysieve OVERRIDES` would, and return its result.

    Args:
        overrides: Such as "dataset=vgg", "dataset.root=data/vgg" and "selector=criteria".
        mlflow: Mirror the run in MLflow. If not, `keysieve sync` can do so later.

    Raises:
        KeysieveError: If the input or the combination is at fault.
    """
    result = jobs.run_config(compose(overrides))
    if mlflow:
        mirror(result.folder.parents[1])
    return result
