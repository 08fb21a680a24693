"""Puts the plugins in Hydra's ConfigStore, and composes a config from overrides."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from keysieve.contracts.registry import describe, registry
from keysieve.core.errors import KeysieveError
from keysieve.core.options import options_of
from keysieve.core.settings import Settings
from keysieve.experiments.overrides import Override, check_overrides, parse_override
from keysieve.experiments.presets import (
    CONF,
    Experiment,
    experiment_names,
    find_experiment,
    read_experiment,
)


def plain(config: DictConfig) -> dict[str, Any]:
    """A composed config as plain values, with its interpolations resolved."""
    values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return dict(values)


@contextmanager
def hydra_errors() -> Iterator[None]:
    """Borrow Hydra from any program that is using it, and show its errors without a traceback."""
    state = GlobalHydra.instance()
    borrowed = state.hydra
    state.clear()
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise KeysieveError(str(error).partition("\nConfig search path")[0].strip()) from error
    finally:
        GlobalHydra.instance().hydra = borrowed


def _dataset_for(given: Mapping[str, Override], experiment: Experiment) -> list[Override]:
    """The task's own dataset, if a task is named and no dataset is."""
    if "dataset" in given or "dataset" in experiment.plugins:
        return []
    tasks = given["task"].values if "task" in given else [experiment.plugins.get("task")]
    known: Any = registry().classes["task"]
    names = {known[task].dataset for task in tasks if task in known}
    return [parse_override(f"dataset={name}") for name in names if name and len(names) == 1]


@dataclass(frozen=True)
class Grid:
    """Checked overrides on top of an experiment: one job, or every combination of a sweep."""

    experiment: Experiment
    overrides: Sequence[Override]

    @classmethod
    def parse(cls, arguments: Sequence[str], folders: Sequence[Path] = ()) -> list[Self]:
        """A grid for each experiment that `arguments` name, and for each of its `sweeps`."""
        experiments, overrides = [Experiment()], []
        for argument in arguments:
            if argument.partition("=")[0].lstrip("+") == "experiment":
                names = parse_override(argument, experiment_names(folders)).values
                experiments = [read_experiment(find_experiment(str(n), folders)) for n in names]
            else:
                overrides.append(parse_override(argument))
        grids = []
        for experiment in experiments:
            for sweep in experiment.sweeps or [[]]:
                merged = {
                    o.slot or o.key: o for o in (*experiment.search_space, *sweep, *overrides)
                }
                grids.append(cls(experiment, [*_dataset_for(merged, experiment), *merged.values()]))
                check_overrides(grids[-1].overrides, experiment.chosen)
        return grids

    def arguments(self, *, first_only: bool = False) -> list[str]:
        """Fill the ConfigStore, and give the overrides for Hydra."""
        store = ConfigStore.instance()
        named = {"mlflow_experiment": os.environ.get("MLFLOW_EXPERIMENT_NAME") or None}
        store.store("settings", options_of(Settings()) | named, package="_global_")
        for kind, classes in registry().classes.items():
            for name, plugin in classes.items():
                store.store(name, describe(plugin()), group=kind)
        node = self.experiment.node(self.overrides)
        store.store("_given_", node, group="experiment", package="_global_")
        given = [override.argument(first_only=first_only) for override in self.overrides]
        return ["experiment=_given_", *given]

    def first(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The config of the first job, and Hydra's own "launcher" and "sweeper" settings."""
        with hydra_errors(), hydra.initialize_config_dir(str(CONF), version_base="1.3"):
            config = hydra.compose("config", self.arguments(first_only=True), True)
            own: Any = OmegaConf.to_container(config.hydra, resolve=False)
            OmegaConf.set_struct(config, False)
            del config["hydra"]
            return plain(config), own

    def only(self) -> dict[str, Any]:
        """The config, if the grid is a single job."""
        for override in self.overrides:
            if len(override.values) > 1:
                raise KeysieveError(
                    f"{override.key}={override.text} gives several values. Run a sweep with "
                    "`keysieve -m`; or, if it is one path, check that it exists."
                )
        return self.first()[0]


def compose(arguments: Sequence[str]) -> dict[str, Any]:
    """The config that `keysieve ARGUMENTS` would run."""
    [grid, *more] = Grid.parse(arguments)
    if more:
        raise KeysieveError("This experiment is a sweep; run it with `keysieve -m`.")
    return grid.only()
