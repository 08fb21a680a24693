"""All that keysieve needs of MLflow and that MLflow has no public way to do.

Each function says why. They set the upper bound on MLflow in pyproject.toml, and each has a test
in tests/tracking/test_internals.py that fails if a new version moves what it relies on.
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

_VIEW = "leaderboard"
VIEW_TAG = f"mlflow.sharedViewState.{_VIEW}"


def create_database(uri: str, artifacts_uri: str) -> None:
    """Make an empty store and close it. A client would keep it open, so that it couldn't move."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(uri, artifacts_uri).engine.dispose()  # type: ignore[no-untyped-call]


def follow_move(database: Path, artifacts_uri: str) -> None:
    """Point artifacts at where their folder is now. MLflow stores absolute paths, for good."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        moved = connection.execute(
            "SELECT DISTINCT artifact_location FROM experiments"
            " WHERE artifact_location LIKE ? AND artifact_location != ?",
            (f"file:%/{artifacts_uri.rpartition('/')[2]}", artifacts_uri),
        ).fetchall()
        for (old,) in moved:
            for table, column in ("runs", "artifact_uri"), ("experiments", "artifact_location"):
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
                    f" WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                    {"old": old, "new": artifacts_uri},
                )


@contextmanager
def created_ended(status: str, end: int) -> Iterator[None]:
    """Have a database store end a new run in the transaction that creates it.

    A client takes two calls, and a kill between them would leave the run RUNNING.
    """
    import sqlalchemy
    from mlflow.store.tracking.dbmodels.models import SqlRun

    def end_run(_mapper: object, _connection: object, run: Any) -> None:
        run.status, run.end_time = status, end

    sqlalchemy.event.listen(SqlRun, "before_insert", end_run)
    try:
        yield
    finally:
        sqlalchemy.event.remove(SqlRun, "before_insert", end_run)


def dashboard_app(uri: str, artifacts_uri: str) -> Any:
    """The dashboard, to serve from this process. `mlflow server` can leave children behind."""
    os.environ["_MLFLOW_SERVER_FILE_STORE"] = uri
    os.environ["_MLFLOW_SERVER_ARTIFACT_ROOT"] = artifacts_uri
    os.environ["_MLFLOW_SGI_NAME"] = "uvicorn"
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    from mlflow.server.fastapi_app import app

    return app


def view_tags(columns: Mapping[str, Sequence[str]], *, ascending: bool) -> dict[str, str]:
    """An experiment's tags that save a table of its runs, sorted by the first of its "metrics".

    Only the dashboard itself saves views. Without one, it opens on traces and shows no metric.
    """
    state = {
        "orderByKey": f"metrics.`{columns['metrics'][0]}`",  # This also unfolds the sweeps.
        "orderByAsc": ascending,
        "selectedColumns": [f"{kind}.`{name}`" for kind in columns for name in columns[kind]],
    }
    view = {"name": _VIEW, "createdAt": round(time.time() * 1000), "state": json.dumps(state)}
    return {VIEW_TAG: json.dumps(view)}


def route(experiment_id: str, tags: Mapping[str, str]) -> str:
    """Where the dashboard shows an experiment's runs."""
    view = f"&viewStateShareKey={_VIEW}" if VIEW_TAG in tags else ""
    return f"/#/experiments/{experiment_id}/runs?workflowType=machine_learning{view}"
