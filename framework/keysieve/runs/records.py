"""Writes a run's folder, whole or not at all."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from time import perf_counter
from typing import Any

import yaml

from keysieve.core.files import atomically, mark_own
from keysieve.runs.pictures import write_pictures
from keysieve.runs.plan import CHAIN, Plan
from keysieve.runs.results import CONFIG_FILE, ITEMS_FILE, RESULT_FILE, Result, flatten, write_csv
from keysieve.runs.summary import Fold, Row

_UNREMARKABLE = ("none", "exact")


def new_id() -> str:
    """An id that sorts by time and is unique among concurrent jobs."""
    return f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def new_result(config: Mapping[str, Any], sweep: str = "", run_id: str = "") -> Result:
    """A record of a run that starts now."""
    started = datetime.now().astimezone().isoformat(timespec="milliseconds")
    return Result(run_id or new_id(), readable_name(config), started, dict(config), sweep=sweep)


def readable_name(config: Mapping[str, Any], changed: Sequence[str] = ()) -> str:
    """The name given, or one such as "oxford sift graph 0.25 rootsift gamma=10"."""
    options = flatten(config)
    if options.get("name"):
        return str(options["name"])
    chain = "+".join(str(options[s]) for s in CHAIN if options.get(s))
    words = [options.get(slot) for slot in ("dataset", "task", "detector")]
    words += [chain, options.get("budget")]
    words += [options.get(slot) for slot in ("matcher", "encoder", "reducer", "metric")]
    words += [f"{name.removeprefix('selector.')}={options[name]}" for name in changed]
    return " ".join(str(word) for word in words if word is not None and word not in _UNREMARKABLE)


@contextmanager
def writing(result: Result, output: Path) -> Iterator[Path]:
    """Yield a folder for the run's files; it appears, with result.json, once the block ends."""
    result.folder = output / "runs" / result.id
    mark_own(result.folder.parent)
    with atomically(result.folder) as folder:
        folder.mkdir()
        yield folder
        text = yaml.safe_dump(result.config, sort_keys=False, allow_unicode=True)
        (folder / CONFIG_FILE).write_text(text, "utf-8")
        (folder / RESULT_FILE).write_text(result.to_json(), "utf-8")


def write_run(
    result: Result, plan: Plan, folds: Sequence[Fold], rows: Sequence[Row], start: float
) -> None:
    """Write a finished run's folder. `start` is when it began, by `perf_counter`."""
    with writing(result, plan.settings.output_folder) as folder:
        write_csv(folder / ITEMS_FILE, rows)
        for fold in folds if plan.settings.save_matches or plan.settings.save_rankings else ():
            predictor, thinning = fold.predictions.predictor, fold.predictions.thinning
            context = predictor.context(thinning, predictor.index(thinning, keep=True))
            first = [repeats[0] for repeats in fold.predictions.items]
            plan.task.save(predictor.split.items, first, context, folder)
        write_pictures(result, folds, plan.settings.pictures, folder)
        result.provenance["computed"] = dict(folds[0].trainer.images.workspace.cache.computed)
        result.metrics["time_wall_s"] = perf_counter() - start
