"""A saved view of an experiment. Left alone, MLflow opens on traces and shows no metric."""

import json
import time

from keysieve.results import Result

_VIEW = "leaderboard"
VIEW_TAG = f"mlflow.sharedViewState.{_VIEW}"


def experiment_tags(result: Result) -> dict[str, str]:
    """Tags for the experiment of `result`, which save its view."""
    tags = {"mlflow.experimentKind": "custom_model_development"}
    if not result.primary:
        return tags
    primary, back_end = result.primary, "matcher" if result.task == "matching" else "encoder"
    columns = {
        "metrics": [primary, "kept_fraction", f"{primary}_vs_all", f"{primary}_vs_random"],
        "params": ["selector", "budget", "detector", back_end],
        "tags": ["verdict_vs_all", "verdict_vs_random", "verdict_vs_strongest"],
    }
    state = {
        # Sorting by a metric also unfolds the sweeps.
        "orderByKey": f"metrics.`{primary}`",
        "orderByAsc": False,
        "selectedColumns": [f"{kind}.`{name}`" for kind in columns for name in columns[kind]],
    }
    view = {"name": _VIEW, "createdAt": round(time.time() * 1000), "state": json.dumps(state)}
    return tags | {VIEW_TAG: json.dumps(view)}


def route(experiment_id: int, *, has_view: bool) -> str:
    """Where the dashboard shows an experiment's runs."""
    view = f"&viewStateShareKey={_VIEW}" if has_view else ""
    return f"/#/experiments/{experiment_id}/runs?workflowType=machine_learning{view}"
