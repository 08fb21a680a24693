"""Runs sweeps through Hydra's sweeper and launchers."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import hydra
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from keysieve.compute.threads import core_count
from keysieve.core.errors import KeysieveError
from keysieve.core.files import atomically, mark_own
from keysieve.experiments.compose import Grid, hydra_errors, plain
from keysieve.experiments.objectives import Best, best_trials, directions, objective_of
from keysieve.experiments.overrides import quoted
from keysieve.experiments.presets import CONF
from keysieve.runs.jobs import run_recording_failure
from keysieve.runs.results import Result
from keysieve.tracking import mirror

_POINTER = ".run"
"""Ends the name of a file that says where a job's record is: its `output` may be its own."""


def _job(show: Callable[[Result], None], config: DictConfig) -> float | tuple[float, ...] | None:
    about = HydraConfig.get()
    sweep = about.job.name.rpartition("-")[0]
    is_here = about.launcher._target_.endswith("BasicLauncher")
    run_id = f"{about.job.name}{about.job.num:04}"
    # Relative paths mean what they did where they were typed, even with hydra.job.chdir.
    with chdir(about.runtime.cwd):
        result = run_recording_failure(plain(config), sweep, run_id, quiet=not is_here)
        if is_here:  # Jobs elsewhere may not reach the store; the sweep sends theirs at its end.
            mirror(result.folder.parents[1])
    with atomically(Path(about.sweep.dir, f"{run_id}{_POINTER}")) as pointer:
        pointer.write_bytes(os.fsencode(result.folder))
    show(result)
    return objective_of(result)


class _ComposingOnce(ConfigLoaderImpl):
    """Hydra's basic sweeper composes each job to check it, and its launcher would do so again."""

    def __init__(self, search_path: Any) -> None:
        super().__init__(search_path)
        self._checked: dict[tuple[str, ...], DictConfig] = {}

    def load_sweep_config(
        self, master_config: DictConfig, sweep_overrides: list[str]
    ) -> DictConfig:
        if (job := tuple(sweep_overrides)) in self._checked:
            return self._checked.pop(job)
        self._checked[job] = super().load_sweep_config(master_config, sweep_overrides)
        return self._checked[job]


def _sharing_cores(grid: Grid, config: dict[str, Any], own: dict[str, Any]) -> list[str]:
    """Overrides that keep parallel jobs on this machine from using more threads than it has."""
    launcher, sweeper, cores = own["launcher"], own["sweeper"], core_count()
    jobs = sweeper.get("n_jobs") or prod(len(override.values) for override in grid.overrides)
    if launcher["_target_"].endswith("LocalLauncher"):
        together = min(jobs, max(1, cores // (config["workers"] or 1)))
        batch = [name for name in ("max_batch_size", "n_jobs") if name in sweeper]
        added = [f"hydra.sweeper.{name}={together}" for name in batch]
    elif launcher["_target_"].endswith("JoblibLauncher"):
        asked = launcher["n_jobs"]
        together = asked if asked > 0 else max(1, (cores + 1 + asked) // (config["workers"] or 1))
        added = [f"hydra.launcher.n_jobs={together}"]
        together = min(together, jobs) if jobs > 1 else together
    else:
        return []
    return added if config["workers"] else [*added, f"++workers={max(1, cores // together)}"]


def _is_basic(plugin: dict[str, Any]) -> bool:
    return str(plugin["_target_"]).endswith(("BasicSweeper", "BasicLauncher"))


def _run_grid(grid: Grid, name: str, folder: Path, show: Callable[[Result], None]) -> None:
    config, own = grid.first()
    if _is_basic(own["sweeper"]) and (wide := [o for o in grid.overrides if o.is_interval]):
        raise KeysieveError(
            f"{wide[0].key}={wide[0].text} needs a sweeper that chooses values. Add "
            "hydra/sweeper=optuna, or list them, as in range(0.1,0.5,0.1)."
        )
    added = [
        *_sharing_cores(grid, config, own),
        *directions(grid, config, own["sweeper"]),
        f"hydra.job.name={quoted(name)}",
        f"hydra.sweep.dir={quoted(str(folder))}",
    ]
    with hydra_errors(), hydra.initialize_config_dir(str(CONF), "keysieve", "1.3"):
        launching: Any = GlobalHydra.instance().hydra
        if _is_basic(own["sweeper"]) and _is_basic(own["launcher"]):
            launching.config_loader = _ComposingOnce(launching.config_loader.get_search_path())
        try:
            launching.multirun("config", partial(_job, show), [*grid.arguments(), *added])
        except ValueError:  # Optuna has no best trial if every job has failed.
            if {objective_of(result) for result in _results_in(folder)} != {None}:
                raise


def run_grids(
    grids: Sequence[Grid], sweep: str, output: Path, show: Callable[[Result], None]
) -> list[Best]:
    """Run every job, and `show` its record as it finishes or fails. Gives a sweeper's findings."""
    mark_own(output / "sweeps")
    best = []
    for number, grid in enumerate(grids):
        folder = output / "sweeps" / sweep / f"{number:02}"
        _run_grid(grid, f"{sweep}-{number:02}", folder, show)
        best += best_trials(folder, _results_in(folder))
    return best


def _results_in(folder: Path) -> Iterator[Result]:
    """The records of one grid's jobs, each read only when it is asked for."""
    for pointer in sorted(folder.glob(f"[!.]*{_POINTER}")):
        yield Result.load(Path(os.fsdecode(pointer.read_bytes())))


def results_of(sweep: str, output: Path) -> list[Result]:
    """The records that a sweep's jobs have left, in the order of the jobs."""
    grids = sorted((output / "sweeps" / sweep).glob("*/"))
    return [result for folder in grids for result in _results_in(folder)]
