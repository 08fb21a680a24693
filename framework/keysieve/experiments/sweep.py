"""Runs sweeps through Hydra's sweeper and launchers."""

import os
from collections.abc import Callable, Sequence
from contextlib import chdir
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from keysieve.compute.threads import core_count
from keysieve.core.files import atomically, mark_own
from keysieve.experiments.compose import Grid, hydra_errors, plain
from keysieve.experiments.overrides import quoted
from keysieve.experiments.presets import CONF
from keysieve.runs.jobs import run_recording_failure
from keysieve.runs.results import Result
from keysieve.tracking import mirror

_POINTER = ".run"
"""Ends the name of a file that says where a job's record is: its `output` may be its own."""


def _job(show: Callable[[Result], None], config: DictConfig) -> None:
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


def _sharing_cores(grid: Grid, config: dict[str, Any], launcher: dict[str, Any]) -> list[str]:
    """Overrides that keep parallel jobs on this machine from using more threads than it has."""
    jobs, cores = prod(len(override.values) for override in grid.overrides), core_count()
    if launcher["_target_"].endswith("LocalLauncher"):
        together = min(jobs, max(1, cores // (config["workers"] or 1)))
        added = [f"hydra.sweeper.max_batch_size={together}"]
    elif launcher["_target_"].endswith("JoblibLauncher"):
        asked = launcher["n_jobs"]
        together = asked if asked > 0 else max(1, (cores + 1 + asked) // (config["workers"] or 1))
        added = [f"hydra.launcher.n_jobs={together}"]
        together = min(together, jobs) if jobs > 1 else together
    else:
        return []
    return added if config["workers"] else [*added, f"++workers={max(1, cores // together)}"]


def run_grids(
    grids: Sequence[Grid], sweep: str, output: Path, show: Callable[[Result], None]
) -> None:
    """Run every job, and `show` its record as it finishes or fails."""
    mark_own(output / "sweeps")
    for number, grid in enumerate(grids):
        config, own = grid.first()
        arguments = [
            *grid.arguments(),
            *_sharing_cores(grid, config, own["launcher"]),
            f"hydra.job.name={quoted(f'{sweep}-{number:02}')}",
            f"hydra.sweep.dir={quoted(str(output / 'sweeps' / sweep / f'{number:02}'))}",
        ]
        with hydra_errors(), hydra.initialize_config_dir(str(CONF), "keysieve", "1.3"):
            launching: Any = GlobalHydra.instance().hydra
            launching.multirun("config", partial(_job, show), arguments)


def results_of(sweep: str, output: Path) -> list[Result]:
    """The records that a sweep's jobs have left, in the order of the jobs."""
    pointers = sorted((output / "sweeps" / sweep).glob(f"*/[!.]*{_POINTER}"))
    return [Result.load(Path(os.fsdecode(pointer.read_bytes()))) for pointer in pointers]
