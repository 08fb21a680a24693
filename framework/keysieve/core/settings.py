"""The options of a run that belong to no plugin. Their defaults live here and nowhere else."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from keysieve.core.errors import KeysieveError
from keysieve.core.options import option

DEFAULT_MAX_SIZE = 1600
DEFAULT_TOLERANCE = 0.02


@dataclass
class VocabularySettings:
    """The vocabulary that `graph`, `bow`, `rootsift`, `asmk` and the others share."""

    size: int | None = option(
        None, "Words. Unset: one for every ten descriptors, up to 100,000.", minimum=1
    )
    train: str | None = option(None, "A folder of photographs to train on instead of the data.")
    exact: bool = option(False, "Search vocabularies of 10,000 words or more exactly too.")


def check_budget(budget: object) -> None:
    """Refuse a budget that is neither a share nor a count."""
    is_count = type(budget) is int and budget >= 0
    if not (budget is None or is_count or (isinstance(budget, float) and 0 <= budget <= 1)):
        raise KeysieveError(
            f"budget={budget} must be a share from 0.0 to 1.0, such as 0.25, or a whole count, "
            "such as 500."
        )


@dataclass
class Settings:
    """Everything in a config but its plugins."""

    budget: int | float | None = option(
        None,
        "Most points kept per image: a share (0.25, 1.0) or a count (500, 1). Unset: a selector "
        "with its own rule keeps what the rule says, and one that only ranks keeps a quarter.",
    )
    apply_to: str = option(
        "stored",
        "Thin only the reference images or the database, or the targets and queries too.",
        choices=("stored", "both"),
    )
    controls: list[str] = option(
        ["all", "random", "strongest"],
        "Selectors to compare with, each but `all` at the run's own count in every image.",
    )
    tolerance: float = option(
        DEFAULT_TOLERANCE,
        "The loss in the primary metric that you accept. For a metric that doesn't run from 0 to "
        "1, a share of what all points score.",
        minimum=0,
    )
    draws: int = option(3, "Draws that a random control is averaged over.", minimum=1)
    max_size: int = option(
        DEFAULT_MAX_SIZE,
        "Shrink images to this many pixels on the longer side before detection; 0 for never. "
        "Coordinates stay in the original pixels.",
        minimum=0,
    )
    vocabulary: VocabularySettings = field(default_factory=VocabularySettings)
    rerank: int = option(0, "Verify the top results geometrically, this many deep.", minimum=0)
    repeats: int = option(3, "Runs of RANSAC, and of a random matcher, per pair.", minimum=1)
    folds: int = option(4, "Folds of queries, used when most images are queries.", minimum=2)
    seed: int = option(0, "Seeds every random choice.", minimum=0)
    skip_unreadable: bool = option(
        False, "Go on without missing or damaged images. Such a run is ranked apart."
    )
    load_selector: str | None = option(None, "Use the fitted selector saved in this file.")
    save_selector: str | None = option(None, "Save the fitted selector to this new file.")
    save_rankings: bool = option(False, "Write rankings/<query>.txt in the run's folder.")
    save_matches: bool = option(False, "Write matches.npz in the run's folder.")
    pictures: int = option(3, "Pictures of each kind kept with the run.", minimum=0)
    name: str | None = option(None, "The run's name. Unset: made from its options.")
    objective: str | list[str] | None = option(
        None, "The metric or metrics that a job gives its sweeper. Unset: the primary one."
    )
    mlflow_experiment: str | None = option(
        None, "MLflow's experiment. Unset: MLFLOW_EXPERIMENT_NAME, or else one for each benchmark."
    )
    output: str = option("outputs", "The folder for runs, the report and the MLflow store.")
    cache: str | None = option(None, "The cache folder. Unset: <output>/cache.")
    cache_limit: float | None = option(
        10.0, "Gigabytes past which the cache drops what has gone unused longest.", minimum=0
    )
    workers: int | None = option(None, "Threads. Unset: all cores.", minimum=1)
    device: str = option(
        "auto", "Where plugins put their models, such as cpu or cuda:1. auto takes a GPU if any."
    )
    scheduler: str | None = option(None, "A Dask scheduler's address, for per-image stages.")
    figures: list[dict[str, Any]] = option([], "Figures for the report to draw; see the presets.")

    def __post_init__(self) -> None:
        check_budget(self.budget)

    @property
    def output_folder(self) -> Path:
        return Path(self.output).expanduser().absolute()

    @property
    def cache_folder(self) -> Path:
        if self.cache is None:
            return self.output_folder / "cache"
        return Path(self.cache).expanduser().absolute()
