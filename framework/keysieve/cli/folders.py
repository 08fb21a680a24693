"""What `keysieve select` and `keysieve index` share: their overrides, and their target files."""

from collections.abc import Collection, Sequence
from pathlib import Path

from keysieve.contracts.registry import registry
from keysieve.core.errors import KeysieveError, warn
from keysieve.core.files import check_target
from keysieve.experiments.compose import compose
from keysieve.runs.plan import Plan

SELECTION_KEYS = ("experiment", "selector", "load_selector")
"""Overrides with which users choose the selector themselves."""

_KEYS = (
    *SELECTION_KEYS, "detector", "budget", "max_size", "vocabulary", "seed", "skip_unreadable",
    "save_selector", "then", "last", "output", "cache", "cache_limit", "workers",
    "scheduler", "device",
)  # fmt: skip


def keys_of(overrides: Sequence[str]) -> set[str]:
    """The keys of `KEY=VALUE` arguments."""
    return {override.partition("=")[0].lstrip("+") for override in overrides}


def plan_from(overrides: Sequence[str], also: Collection[str] = ()) -> Plan:
    """The plan for these overrides. Those of scoring are refused, unless `also` names them."""
    plan = Plan.from_config(compose(overrides))
    for key in sorted(keys_of(overrides)):
        if key.rpartition("@")[2].partition(".")[0] not in (*_KEYS, *also):
            raise KeysieveError(f"{key} would have no effect on this command. Leave it out.")
    for failure in registry().failures:
        warn(failure)
    return plan


def check_targets(plan: Plan, path: Path, *, overwrite: bool, extends: bool = False) -> None:
    """Check the command's file, which it may extend, and the selector's if that is to be saved."""
    check_target(path, overwrite=overwrite or extends)
    if plan.settings.save_selector is not None:
        other = Path(plan.settings.save_selector).expanduser()
        check_target(other, overwrite=overwrite)
        if other.resolve() == path.resolve():
            raise KeysieveError(f"--to and save_selector both name {path}. Give two names.")
