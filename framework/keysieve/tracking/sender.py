"""How a result appears in MLflow. Import this late, inside `quiet_mlflow`."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import sqlalchemy
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, ViewType

from keysieve.runs.results import CONFIG_FILE, ITEMS_FILE, RESULT_FILE, Result
from keysieve.tracking.internals import created_ended, view_tags

_KEY_TAG = "keysieve.key"
_RIVALS = ("all", "random", "strongest")
_LONGEST_KEY, _LONGEST_VALUE = 250, 5000


class Sender:
    """Sends results to the store at `uri`. Sending one twice leaves one run."""

    def __init__(self, uri: str, artifacts_uri: str | None = None) -> None:
        if uri.startswith(("postgresql", "mysql", "mssql")):
            # MLflow would retry an unreachable database for minutes.
            timeout = {"timeout" if uri.startswith("mssql") else "connect_timeout": 5}
            engine = sqlalchemy.create_engine(uri, connect_args=timeout)
            engine.connect().close()
            engine.dispose()
        self._client = MlflowClient(uri)
        self._artifacts_uri = artifacts_uri
        self.check_connection()

    def check_connection(self) -> None:
        """Raise if the store does not answer."""
        self._client.search_experiments(max_results=1)

    def send(self, result: Result) -> None:
        """Create the result's run, or complete it."""
        experiment = self._experiment(result)
        start = _start(result)
        end = start + round(result.metrics.get("time_wall_s", 0) * 1000)
        tags = _tags(result)
        if result.sweep:
            parent = self._parent(experiment, result.sweep, start)
            if parent.info.lifecycle_stage == "active":
                tags["mlflow.parentRunId"] = parent.info.run_id
        identity = f"{result.id} {result.started}"
        status = "FAILED" if result.status == "failed" else "FINISHED"
        run = self._ended_run(experiment, identity, _run_name(result), tags, start, end, status)
        if run.info.lifecycle_stage != "active":
            return
        options = {name: value for name, value in result.options().items() if name != "figures"}
        self._client.log_batch(
            run.info.run_id,
            metrics=[Metric(_key(name), value, end, 0) for name, value in _metrics(result).items()],
            params=[Param(*pair) for pair in _texts(options).items()],
            synchronous=True,
        )
        for name in (RESULT_FILE, CONFIG_FILE, ITEMS_FILE):
            if (result.folder / name).is_file():
                self._client.log_artifact(run.info.run_id, str(result.folder / name))
        if (pictures := result.folder / "pictures").is_dir():
            self._client.log_artifacts(run.info.run_id, str(pictures), "pictures")

    def end_sweep(self, jobs: Iterable[Result], status: str) -> None:
        """Set the status of the parent runs of jobs that have been sent."""
        for result in {_experiment_name(result): result for result in jobs}.values():
            parent = self._parent(self._experiment(result), result.sweep, _start(result)).info
            if parent.lifecycle_stage == "active":
                self._client.set_terminated(parent.run_id, status, parent.end_time)

    def _parent(self, experiment: str, sweep: str, start: int) -> Run:
        name = f"sweep {sweep}"
        return self._ended_run(experiment, name, name, {"sweep": sweep}, start, start)

    def _experiment(self, result: Result) -> str:
        """The one that was named, or else the benchmark's, whose runs compare fairly."""
        # A deleted experiment keeps its name, so its successor takes a number.
        for number in itertools.count(1):
            name = _experiment_name(result) + (f" ({number})" if number > 1 else "")
            found = self._client.get_experiment_by_name(name)
            if found is None or found.lifecycle_stage == "active":
                break
        if found is None:
            tags = _experiment_tags(result)
            try:
                return self._client.create_experiment(name, self._artifacts_uri, tags)
            except Exception:
                # Another output folder that shares the server may have just made it.
                if (found := self._client.get_experiment_by_name(name)) is None:
                    raise
        return str(found.experiment_id)

    def _ended_run(
        self,
        experiment: str,
        identity: str,
        name: str,
        tags: Mapping[str, Any],
        start: int,
        end: int,
        status: str = "FINISHED",
    ) -> Run:
        """Find or create a run. A server creates it RUNNING, so it is ended before all else."""
        key = hashlib.sha256(_text(identity).encode()).hexdigest()[:20]
        query = f"tags.`{_KEY_TAG}` = '{key}'"
        found = self._client.search_runs([experiment], query, ViewType.ALL, max_results=1)
        if found:
            run: Run = found[0]
        else:
            with created_ended(status, end):
                run = self._client.create_run(
                    experiment, start, {**_texts(tags), _KEY_TAG: key}, _text(name)[:_LONGEST_KEY]
                )
        if run.info.status == "RUNNING" and run.info.lifecycle_stage == "active":
            self._client.set_terminated(run.info.run_id, status, end)
        return run


def _start(result: Result) -> int:
    return round(datetime.fromisoformat(result.started).timestamp() * 1000)


def _experiment_tags(result: Result) -> dict[str, str]:
    tags = {"mlflow.experimentKind": "custom_model_development"}
    if not result.primary:
        return tags
    primary, *others = result.featured()
    metrics = [primary.name, "kept_fraction", *(f"{primary.name}_vs_{c}" for c in _RIVALS[:2])]
    metrics += [f"{other.name}{end}" for other in others for end in ("", "_vs_all", "_vs_random")]
    back_ends = [slot for slot in ("matcher", "encoder") if result.config.get(slot)]
    columns = {
        "metrics": metrics,
        "params": ["selector", "budget", "detector", *back_ends],
        "tags": [f"verdict_vs_{control}" for control in _RIVALS],
    }
    return tags | view_tags(columns, ascending=not primary.higher_is_better)


def _metrics(result: Result) -> dict[str, float]:
    """The run's own, and what each control scores in the featured ones."""
    return result.metrics | {
        f"{measure.name}_of_{control}": theirs[measure.name]
        for measure in result.featured()
        for control, theirs in result.controls.items()
    }


def _experiment_name(result: Result) -> str:
    if named := result.config.get("mlflow_experiment") or os.environ.get("MLFLOW_EXPERIMENT_NAME"):
        return _text(named)
    dataset = result.provenance.get("dataset", {})
    name = _text(dataset.get("name") or result.options().get("dataset", "keysieve"))[:100]
    if not result.benchmark:
        return f"{name} (not scored)"
    marks = [result.task, *[result.primary] * bool(result.config.get("metric"))]
    if dataset.get("synthetic"):
        marks.append("synthetic")
    if skipped := dataset.get("skipped"):
        marks.append(f"{len(skipped)} skipped")
    return f"{name} ({', '.join(marks)}) {result.benchmark[:8]}"


def _run_name(result: Result) -> str:
    return result.name + "".join(f" [{name}: {words}]" for name, words in result.caveats.items())


def _tags(result: Result) -> dict[str, Any]:
    dataset = result.provenance.get("dataset", {})
    tags = {
        "keysieve.id": result.id,
        "task": result.task,
        "benchmark": result.benchmark,
        "sweep": result.sweep,
        "primary": result.primary,
        "synthetic": dataset.get("synthetic"),
        "skipped_images": len(dataset.get("skipped", ())),
        "caveat.dataset": "; ".join(dataset.get("caveats", ())),
        "error": result.error,
        "warnings": "\n".join(result.warnings),
        "mlflow.source.name": "keysieve",
        **{f"verdict_vs_{name}": verdict for name, verdict in result.verdicts.items()},
        **{f"caveat.{name}": words for name, words in result.caveats.items()},
    }
    return {name: value for name, value in tags.items() if value}


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {_key(name): _text(value) for name, value in values.items()}


def _key(name: str) -> str:
    """MLflow refuses a whole batch for one character outside these."""
    return re.sub(r"[^\w.\- ]", "_", name)[:_LONGEST_KEY]


def _text(value: Any) -> str:
    return str(value).encode(errors="backslashreplace").decode()[:_LONGEST_VALUE]
