"""How a result appears in MLflow. Import this late, inside `quiet_mlflow`."""

import hashlib
import itertools
import os
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, ViewType

from keysieve.core.arrays import Record
from keysieve.runs.results import CONFIG_FILE, ITEMS_FILE, RESULT_FILE, Result
from keysieve.tracking.internals import created_ended, view_tags

_KEY_TAG, _NAME_TAG = "keysieve.key", "keysieve.name"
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
        name = self._distinct(experiment, _run_name(result), tags)
        run = self._ended_run(experiment, identity, name, tags, start, end, status)
        if run.info.lifecycle_stage != "active":
            return
        self._log(run.info.run_id, result, end)
        for name in (RESULT_FILE, CONFIG_FILE, ITEMS_FILE):
            if (result.folder / name).is_file():
                self._client.log_artifact(run.info.run_id, str(result.folder / name))
        if (pictures := result.folder / "pictures").is_dir():
            self._client.log_artifacts(run.info.run_id, str(pictures), "pictures")

    def _log(self, run_id: str, result: Result, time: int) -> None:
        options = {name: value for name, value in result.options().items() if name != "figures"}
        self._client.log_batch(
            run_id,
            metrics=[
                Metric(_key(name), value, time, 0) for name, value in _metrics(result).items()
            ],
            params=[Param(*pair) for pair in _texts(options).items()],
            synchronous=True,
        )

    def _distinct(self, experiment: str, name: str, tags: dict[str, Any]) -> str:
        """The name, with a number if the experiment has had it before. It adds a tag to tell."""
        tags[_NAME_TAG] = key = _digest(name)
        query = f"tags.`{_NAME_TAG}` = '{key}'"
        newest = self._client.search_runs([experiment], query, ViewType.ALL, max_results=1000)
        return f"{name} #{len(newest) + 1}" if newest else name

    def describe_sweep(self, folder: Path, answers: Sequence[tuple[Result, Record]]) -> None:
        """Give a sweep's parent runs its report, chart and answer, and the figures of that run.

        A row without figures would empty every plot that it is compared in.
        """
        for result, about in answers:
            parent = self._parent(self._experiment(result), result.sweep, _start(result))
            if parent.info.lifecycle_stage != "active":
                continue
            run_id = parent.info.run_id
            if not parent.data.metrics:  # A named experiment may hold several benchmarks.
                self._log(run_id, result, _start(result))
                self._client.set_tag(run_id, "figures_of", _text(result.name))
                self._client.set_tag(run_id, "mlflow.note.content", _text(_note(about["answer"])))
            for name in ("report.html", Path(about["chart"]).name):
                self._client.log_artifact(run_id, str(folder / name))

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
        key = _digest(identity)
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


def _digest(text: str) -> str:
    return hashlib.sha256(_text(text).encode()).hexdigest()[:20]


def _note(text: str) -> str:
    """Markdown in which users' names stay text."""
    return textwrap.indent(
        "\n".join(map(partial(textwrap.fill, width=100), text.splitlines())), "    "
    )


def _start(result: Result) -> int:
    return round(datetime.fromisoformat(result.started).timestamp() * 1000)


def _experiment_tags(result: Result) -> dict[str, str]:
    tags = {"mlflow.experimentKind": "custom_model_development"}
    if not result.primary:
        return tags
    primary, *others = result.featured()
    metrics = ["score", *(f"vs_{control}" for control in _RIVALS), "kept_fraction"]
    metrics += [other.name for other in others]
    columns = {"params": ["selector", "budget"], "metrics": metrics}
    return tags | view_tags(columns, "kept_fraction", ascending=not primary.higher_is_better)


def _metrics(result: Result) -> dict[str, float]:
    """The run's own, the controls' featured ones, and the primary one under short names too."""
    if not result.metrics:
        return {}
    short = {"score": result.primary} | {f"vs_{c}": f"{result.primary}_vs_{c}" for c in _RIVALS}
    return {
        **{alias: result.metrics[name] for alias, name in short.items() if name in result.metrics},
        **result.metrics,
        **{
            f"{measure.name}_of_{control}": theirs[measure.name]
            for measure in result.featured()
            for control, theirs in result.controls.items()
        },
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
