"""What a job gives its sweeper, and what the sweeper concludes."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from keysieve.core.errors import KeysieveError, warn
from keysieve.experiments.compose import Grid
from keysieve.runs.benchmark import load, primary_measure
from keysieve.runs.measures import known_measure, measures_of
from keysieve.runs.plan import Plan
from keysieve.runs.results import Result


def _names(config: Mapping[str, Any], primary: str) -> list[str]:
    named = config["objective"] or primary
    return [named] if isinstance(named, str) else named


def objective_of(result: Result) -> float | tuple[float, ...] | None:
    """One number, or one for each metric that `objective` names. None for a failed job."""
    if result.status == "failed":
        return None
    names = _names(result.config, result.primary)
    if lacking := [name for name in names if name not in result.metrics]:
        warn(f"{result.name} has no {lacking[0]}, so its sweeper learns nothing from it.")
        return None
    values = tuple(float(result.metrics[name]) for name in names)
    return values[0] if len(values) == 1 else values


def directions(grid: Grid, config: Mapping[str, Any], sweeper: Mapping[str, Any]) -> list[str]:
    """An override that has a sweeper seek what is better. Optuna would otherwise minimise mAP."""
    if "direction" not in sweeper:
        return []
    plan, data = load(Plan.from_config(config))
    names = _names(config, primary_measure(plan, data).name)
    measures = [known_measure(name, measures_of(plan.metrics)) for name in names]
    in_file = "direction" in (grid.experiment.values.get("hydra") or {}).get("sweeper", {})
    if not in_file and not any(o.key.endswith("sweeper.direction") for o in grid.overrides):
        ways = ",".join("maximize" if m.higher_is_better else "minimize" for m in measures)
        return [f"hydra.sweeper.direction={ways if len(names) == 1 else f'[{ways}]'}"]
    given = sweeper["direction"]
    if (count := len(given) if isinstance(given, list) else 1) != len(names):
        raise KeysieveError(
            f"hydra.sweeper.direction has {count} value(s), and the objective has {len(names)}: "
            f"{', '.join(names)}. Give one for each, or leave the direction out."
        )
    return []


class Best(NamedTuple):
    """Options that no other trial beats, as overrides, and their objectives by name."""

    overrides: list[str]
    objectives: dict[str, float]


def best_trials(folder: Path, results: Iterable[Result]) -> list[Best]:
    """What Optuna's sweeper has left in the folder of the grid with these results, if anything."""
    if not (path := folder / "optimization_results.yaml").is_file():
        return []
    found = yaml.safe_load(path.read_text("utf-8"))
    finished = next((result for result in results if result.status == "finished"), None)
    if found.get("name") != "optuna" or finished is None:
        return []
    only = {"params": found.get("best_params"), "values": [found.get("best_value")]}
    names, best = _names(finished.config, finished.primary), {}
    for trial in sorted(found.get("solutions", [only]), key=lambda trial: trial["values"]):
        overrides = [f"{key.lstrip('+')}={value}" for key, value in trial["params"].items()]
        # Optuna may try the same options twice.
        best[tuple(overrides)] = Best(overrides, dict(zip(names, trial["values"], strict=True)))
    return [*best.values()]
