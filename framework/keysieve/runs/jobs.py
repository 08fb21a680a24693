"""One job, from a plain config to its record."""

import traceback
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from keysieve.contracts.context import Fittable
from keysieve.contracts.matchers import Matcher
from keysieve.contracts.registry import registry
from keysieve.contracts.selectors import Selector
from keysieve.core.errors import KeysieveError, explained, warn
from keysieve.core.options import options_of
from keysieve.core.settings import Settings
from keysieve.runs.benchmark import load
from keysieve.runs.plan import Plan
from keysieve.runs.records import new_result, readable_name, writing
from keysieve.runs.results import Result, flatten
from keysieve.runs.run import run

_NAMED_SETTINGS = ("apply_to", "max_size", "rerank", "vocabulary.size", "vocabulary.exact", "seed")


def _changed(plan: Plan) -> list[str]:
    """The options that tell this run from one with default options."""
    plugins = {slot: type(p)() for slot, p in plan.plugins().items() if p and slot != "dataset"}
    plugins |= {
        s: p.for_task(plan.task.name)
        for s, p in plugins.items()
        if isinstance(p, Fittable | Matcher)
    }
    if plan.uses("encoder"):
        selectors = {s: p for s, p in plugins.items() if isinstance(p, Selector)}
        plugins |= {slot: each.for_encoder(plan.encoder) for slot, each in selectors.items()}
    defaults = flatten({slot: options_of(plugin) for slot, plugin in plugins.items()})
    defaults |= {k: v for k, v in flatten(options_of(Settings())).items() if k in _NAMED_SETTINGS}
    given = flatten(plan.config())
    return [name for name, value in defaults.items() if given.get(name, value) != value]


def _run(config: Mapping[str, Any], result: Result, *, quiet: bool) -> None:
    plan, data = load(Plan.from_config(config), result.sweep)
    result.config = plan.config()
    result.name = readable_name(result.config, _changed(plan))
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
