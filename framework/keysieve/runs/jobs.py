"""One job, from a plain config to its record."""

import traceback
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from keysieve.contracts.registry import registry
from keysieve.core.errors import KeysieveError, explained, warn
from keysieve.runs.benchmark import load
from keysieve.runs.options import changed_options
from keysieve.runs.plan import Plan
from keysieve.runs.records import new_result, readable_name, writing
from keysieve.runs.results import Result
from keysieve.runs.run import run


def _run(config: Mapping[str, Any], result: Result, *, quiet: bool) -> None:
    plan, data = load(Plan.from_config(config), result.sweep)
    result.config = plan.config()
    result.name = readable_name(result.config, changed_options(plan))
    result.warnings += registry().failures
    run(plan, data, result, quiet=quiet)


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
            warn(explained(error))  # The run is whole; only a step after it failed.
            return result
        result = replace(result, status="failed", error=explained(error), pictures=[])
        result.metrics, result.controls, result.verdicts = {}, {}, {}
        with writing(result, Path(config["output"]).expanduser().absolute()) as folder:
            if not isinstance(error, KeysieveError):
                (folder / "traceback.txt").write_text(traceback.format_exc(), "utf-8", "replace")
    return result
