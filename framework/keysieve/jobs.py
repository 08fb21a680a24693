"""One job, from a plain config to its record."""

import traceback
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from keysieve import pipeline, terminal
from keysieve.errors import KeysieveError, explained
from keysieve.options import options_of
from keysieve.plan import Plan
from keysieve.records import new_result, readable_name, writing
from keysieve.registry import registry
from keysieve.results import Result, flatten
from keysieve.settings import Settings

_NAMED_SETTINGS = ("apply_to", "max_size", "rerank", "vocabulary.size", "vocabulary.exact", "seed")


def _changed(plan: Plan) -> list[str]:
    """The options that tell this run from one with default options."""
    plugins = {slot: plugin for slot, plugin in plan.plugins().items() if slot != "dataset"}
    defaults = flatten({slot: options_of(type(p)()) for slot, p in plugins.items() if p})
    defaults |= {k: v for k, v in flatten(options_of(Settings())).items() if k in _NAMED_SETTINGS}
    given = flatten(plan.config())
    return [name for name, value in defaults.items() if given.get(name, value) != value]


def _run(config: Mapping[str, Any], result: Result, *, quiet: bool) -> None:
    given = Plan.from_config(config)
    plan, data = pipeline.load(given)
    result.config = plan.config()
    result.name = readable_name(result.config, _changed(given))
    result.warnings += registry().failures
    pipeline.run(plan, data, result, quiet=quiet)


def run_config(config: Mapping[str, Any], *, quiet: bool = False) -> Result:
    """Run one config and write its folder."""
    result = new_result(config)
    _run(config, result, quiet=quiet)
    return result


def run_recording_failure(
    config: Mapping[str, Any], sweep: str, run_id: str, *, quiet: bool
) -> Result:
    """Run one job of a sweep. If it fails, its record holds the error and the sweep goes on."""
    result = new_result(config, sweep, run_id)
    try:
        _run(config, result, quiet=quiet)
    except (Exception, SystemExit) as error:
        if result.metrics and result.folder.is_dir() and result.folder.name == run_id:
            terminal.warn(explained(error))  # The run is whole; only a step after it failed.
            return result
        result = replace(result, status="failed", error=explained(error), pictures=[])
        result.metrics, result.controls, result.verdicts = {}, {}, {}
        with writing(result, Path(config["output"]).expanduser().absolute()) as folder:
            if not isinstance(error, KeysieveError):
                (folder / "traceback.txt").write_text(traceback.format_exc(), "utf-8", "replace")
    return result


def mirror(output: Path) -> None:
    """Send new runs to MLflow. A failure costs no result, so it is only a warning."""
    from keysieve.tracking import sync

    for warning in sync(output):
        terminal.warn(warning)
