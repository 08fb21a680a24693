"""All that keysieve needs of MLflow and that MLflow has no public way to do.

Each function says why. They set the upper bound on MLflow in pyproject.toml, and each has a test
in tests/tracking/test_internals.py that fails if a new version moves what it relies on.
"""

import json
import os
import sqlite3
import sys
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


def place_default_experiment(database: Path, artifacts_uri: str) -> None:
    """Point an empty store's only experiment at this folder, and not where the store was made."""
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE experiments SET artifact_location = ?", (f"{artifacts_uri}/0",))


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
    # Requests race to import this optional part, and one of them would then print a traceback.
    sys.modules.setdefault("mlflow.server.auth", None)  # type: ignore[arg-type]
    from mlflow import server
    from mlflow.server.fastapi_app import app

    # Its own page opens on traces, and forgets a saved view on reload. The script sets defaults.
    page = Path(server.app.static_folder or "", "index.html").read_text("utf-8")
    script = Path(__file__).with_name("defaults.js").read_text("utf-8")
    page = page.replace("<head>", f"<head><script>{script}</script>", 1)
    server.app.view_functions["serve"] = lambda: page
    return app


def view_tags(
    columns: Mapping[str, Sequence[str]], cost: str, *, ascending: bool
) -> dict[str, str]:
    """An experiment's tags that save a table of its runs, and charts of its first "metrics".

    Only the dashboard itself saves views. Without one, it opens on traces and shows no metric.
    """
    score, *others = columns["metrics"]
    ids = [f"{kind}.`{name}`" for kind in columns for name in columns[kind]]
    name = "attributes.`Run Name`"
    axes = {"xaxis": {"key": cost, "type": "METRIC"}, "yaxis": {"key": score, "type": "METRIC"}}
    charts = [{"type": "SCATTER", **axes}]
    charts += [{"type": "BAR", "metricKey": key} for key in (score, others[0])]
    sections = [("Trade-off", True), ("Model metrics", False)]
    state = {
        "orderByKey": f"metrics.`{score}`",  # This also unfolds the sweeps.
        "orderByAsc": ascending,
        "selectedColumns": ids,
        "columnOrder": [name, *ids, "runDateAndNestInfo", "duration"],
        "columnWidths": dict.fromkeys(ids, 115) | {name: 300},
        "compareRunCharts": [
            chart | {"uuid": f"chart{number}", "metricSectionId": sections[0][0], "deleted": False}
            for number, chart in enumerate(charts)
        ],
        "compareRunSections": [
            {"uuid": n, "name": n, "display": is_open} for n, is_open in sections
        ],
        "isAccordionReordered": True,
        "runsHiddenMode": "SHOW_ALL",
    }
    view = {"name": _VIEW, "createdAt": round(time.time() * 1000), "state": json.dumps(state)}
    return {VIEW_TAG: json.dumps(view)}


def route(experiment_id: str) -> str:
    """Where the dashboard shows an experiment's runs."""
    return f"/#/experiments/{experiment_id}/runs"
