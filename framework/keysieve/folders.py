"""Detects and selects in a plain folder of photographs, for `keysieve select` and `index`."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from keysieve.arrays import Array
from keysieve.errors import ImageError, KeysieveError
from keysieve.files import check_target
from keysieve.photos import Photo, photos_in
from keysieve.plan import Plan
from keysieve.registry import registry
from keysieve.runner import Runner
from keysieve.stages.bench import Bench
from keysieve.stages.evidence import Evidence
from keysieve.stages.fitted import View
from keysieve.stages.saved import SavedSieve, descriptor_type
from keysieve.stages.selection import Sieve, cut
from keysieve.stages.thinning import Thinning, thin
from keysieve.stages.training import Trainer

SELECTION_KEYS = ("experiment", "selector", "load_selector")
"""Overrides with which users choose the selector themselves."""

_KEYS = (
    *SELECTION_KEYS, "detector", "budget", "max_size", "vocabulary", "seed", "skip_unreadable",
    "save_selector", "then", "last", "output", "cache", "workers", "scheduler",
)  # fmt: skip


def keys_of(overrides: Sequence[str]) -> set[str]:
    """The keys of `KEY=VALUE` arguments."""
    return {override.partition("=")[0].lstrip("+") for override in overrides}


def plan_from(overrides: Sequence[str], also: Collection[str] = ()) -> Plan:
    """The plan for these overrides. Those of scoring are refused, unless `also` names them."""
    from keysieve.experiments.compose import compose

    plan = Plan.from_config(compose(overrides))
    for key in sorted(keys_of(overrides)):
        if key.rpartition("@")[2].partition(".")[0] not in (*_KEYS, *also):
            raise KeysieveError(f"{key} would have no effect on this command. Leave it out.")
    for failure in registry().failures:
        print(f"Warning: {failure}", file=sys.stderr)
    return plan


def check_targets(plan: Plan, path: Path, *, overwrite: bool, extends: bool = False) -> None:
    """Check the command's file, which it may extend, and the selector's if that is to be saved."""
    check_target(path, overwrite=overwrite or extends)
    if plan.settings.save_selector is not None:
        other = Path(plan.settings.save_selector).expanduser()
        check_target(other, overwrite=overwrite)
        if other.resolve() == path.resolve():
            raise KeysieveError(f"--to and save_selector both name {path}. Give two names.")


def list_photos(folder: Path) -> list[Photo]:
    """The images below `folder`, of which there must be some."""
    if not (photos := photos_in(folder)):
        raise KeysieveError(f"{folder} holds no images. Name a folder of photographs.")
    return photos


def _fault(bench: Bench, photo: Photo) -> str:
    try:
        bench.detected(photo)
    except ImageError as error:
        return str(error)
    return ""


def _readable(plan: Plan, photos: Sequence[Photo], bench: Bench, runner: Runner) -> list[Photo]:
    """Refuse what one image shows to be impossible, then detect in all."""
    if first := next((photo for photo in photos if not _fault(bench, photo)), None):
        plan.check_features(bench.features(first))
    faults = runner.distribute("Detecting", partial(_fault, bench), photos)
    if listed := [f"\n  {fault}" for fault in faults if fault]:
        message = f"{len(listed)} image(s) can't be read:{''.join(listed)}"
        if first is None:
            raise KeysieveError(message)
        if not plan.settings.skip_unreadable:
            raise KeysieveError(f"{message}\nRestore them, or set skip_unreadable=true.")
        print(f"Warning: {message}\nThey are left out.", file=sys.stderr)
    return [photo for photo, fault in zip(photos, faults, strict=True) if not fault]


@dataclass(frozen=True, eq=False)
class SiftedFolder:
    """The readable photographs of a folder, which are the selector's collection, thinned."""

    plan: Plan
    photos: list[Photo]
    trainer: Trainer
    sieve: Sieve
    thinning: Thinning

    @classmethod
    def of(cls, plan: Plan, photos: Sequence[Photo], bench: Bench, runner: Runner) -> Self:
        """Detect, fit the selector unless it is a saved one, and select."""
        photos = _readable(plan, photos, bench, runner)
        evidence = Evidence(bench, runner, photos, "photographs of the folder")
        trainer = Trainer(evidence, plan.settings.vocabulary)
        sieve = plan.saved.sieve if plan.saved else Sieve([*map(trainer.fit, plan.selectors)])
        views, budgets = [View(photo) for photo in photos], [plan.settings.budget] * len(photos)
        return cls(plan, photos, trainer, sieve, thin(sieve, bench, runner, views, budgets))

    def best_first(self, position: int) -> tuple[Array, Array | None]:
        """The rows that are kept of one photograph's features, and their weights."""
        bench, photo = self.trainer.evidence.bench, self.photos[position]
        return cut(self.sieve.ranked(bench, View(photo)), self.plan.settings.budget)

    def save_selector(self) -> None:
        """Write the fitted selector, if the plan asks for that."""
        if (path := self.plan.settings.save_selector) is None:
            return
        sample = self.trainer.evidence.bench.features(self.photos[0])
        about = self.plan.detector.name, descriptor_type(sample), self.trainer.fitted_on
        saved = SavedSieve(self.sieve, *about, self.trainer.seen_by(self.sieve.stages))
        (self.plan.saved or saved).save(Path(path).expanduser())

    def summary(self) -> str:
        """What was kept, in one line."""
        kept, offered = sum(self.thinning.counts), sum(self.thinning.offered)
        chain = "+".join(selector.name for selector in self.sieve.selectors)
        return (
            f"{chain} kept {kept:,} of {offered:,} {self.plan.detector.name} keypoints "
            f"({kept / max(offered, 1):.1%}) in {len(self.photos):,} image(s)."
        )
