"""Turns a dataset into a benchmark: checked against its images, split, and detected."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from cachetools import LRUCache

from keysieve.compute.runner import Runner, Value
from keysieve.compute.threads import thread_count
from keysieve.contracts.datasets import Data, Split, checked_data, distinct
from keysieve.contracts.plugin import blaming
from keysieve.contracts.tasks import checked_split
from keysieve.core.digests import digest
from keysieve.core.errors import ImageError, KeysieveError, suggestion
from keysieve.core.features import Features
from keysieve.core.options import options_of
from keysieve.runs.measures import Measure, measures_of
from keysieve.runs.plan import Plan
from keysieve.runs.survey import completed
from keysieve.stages.detection import detect_all, find_unreadable
from keysieve.stages.training import Trainer
from keysieve.stages.training_set import TrainingSet
from keysieve.stages.workspace import Workspace


@dataclass(frozen=True, eq=False)
class DetectedData:
    """Data whose images have all been detected in.

    Attributes:
        sample: The features of one stored image.
        seconds: What decoding and detection took.
        skipped: The ids of the images that could not be read.
    """

    data: Data
    splits: Sequence[Split]
    sample: Features
    seconds: float
    warnings: Sequence[str]
    skipped: Sequence[str] = ()

    @cached_property
    def has_own_images(self) -> bool:
        """Whether the splits each store images of their own, as scenes do and folds don't."""
        ids = [photo.id for split in self.splits for photo in split.stored]
        return len(self.splits) > 1 and len(set(ids)) == len(ids)

    def over_splits(self, work: Callable[[Split], Value], runner: Runner) -> list[Value]:
        """Many small splits run side by side, after the first has done what they all share."""
        first, *rest = self.splits
        if self.has_own_images and len(rest) >= thread_count():
            return [work(first), *runner.map("Scoring", work, rest)]
        return [*map(work, self.splits)]


_listings: LRUCache[tuple[str, str, int], Data] = LRUCache(4)


def _listed(plan: Plan, sweep: str) -> Data:
    """The dataset's data. The jobs of a sweep share it for as long as its images stay the same."""
    key = sweep, repr(plan.dataset), plan.settings.seed
    if (data := _listings.get(key)) is not None and all(p.is_unchanged() for p in data.photos()):
        return data
    listed = plan.dataset.load(plan.settings.seed)
    with blaming(plan.dataset):
        data = checked_data(listed)
    if sweep:
        _listings[key] = data
    return data


def load(plan: Plan, sweep: str = "") -> tuple[Plan, Data]:
    """List the dataset, and settle the plan for its task. This is quick."""
    data = _listed(plan, sweep)
    path = plan.settings.save_selector
    if path is not None and Path(path).expanduser().exists():
        raise KeysieveError(
            f"save_selector={path} exists already. Remove it, or give another name."
        )
    plan = plan.for_data(type(data))
    primary_measure(plan, data)
    return plan, data


def primary_measure(plan: Plan, data: Data) -> Measure:
    """The number that verdicts rest on."""
    measures = measures_of(plan.metrics)
    name = next(iter(plan.metric.labels())) if plan.metric else plan.task.primary_for(data)
    if name not in measures:
        raise KeysieveError(
            f"task={plan.task.name}: its primary metric '{name}' is not among the metrics that "
            f"list it in their `tasks`. {suggestion(name, measures)}"
        )
    return measures[name]


def benchmark_key(plan: Plan, detected: DetectedData) -> str:
    """A digest that runs share only if they may be ranked together."""
    data = detected.data
    key, primary = digest(*data.identity(), len(detected.skipped)), primary_measure(plan, data).name
    options = plan.metric and plan.metric != type(plan.metric)() and options_of(plan.metric)
    is_usual = plan.task.is_usual and primary == plan.task.primary_for(data) and not options
    return key if is_usual else digest(key, plan.task.name, primary, options or None)


def trainer_for(plan: Plan, data: Data, split: Split, workspace: Workspace) -> Trainer:
    """What fits plugins for a split, on the images that it allows."""
    return Trainer(
        TrainingSet(workspace, split.training, split.training_name),
        plan.settings.vocabulary,
        scored=frozenset(photo.source_key for photo in data.photos()),
        queries=frozenset(replace(view.photo, crop=None).key for view in split.queries),
    )


def detect(plan: Plan, data: Data, workspace: Workspace) -> DetectedData:
    """Detect in every image. Unreadable ones are left out only where the run allows that."""
    try:
        return _detect(plan, data, workspace)
    except ImageError:
        required = () if plan.settings.skip_unreadable else data.labelled()
        skipped, warning = find_unreadable(workspace, data.photos(), required)
    detected = _detect(plan, data.without(skipped), workspace)
    return replace(detected, warnings=[*detected.warnings, warning], skipped=skipped)


def _detect(plan: Plan, data: Data, workspace: Workspace) -> DetectedData:
    """Whatever a few images can show to be wrong is refused before the long work."""
    list(workspace.runner.map("Reading", lambda photo: photo.key, data.photos()))
    data = data.verified()
    with blaming(plan.dataset):
        data = checked_data(completed(plan.dataset, data, workspace))
    with blaming(plan.task):
        listed = plan.task.splits(data, plan.settings.folds)
        splits = [
            *map(checked_split, listed if isinstance(listed, Sequence) and listed else [None])
        ]
    if plan.selection.saved is not None:
        for split in splits:
            plan.selection.saved.refuse_seen(_unseen(split))
    sample = workspace.features(splits[0].stored[0])
    plan.check_features(sample)
    words = (request for plugin in plan.fittables() for request in plugin.needs().words)
    trainer_for(plan, data, splits[0], workspace).refuse_hopeless_size(words)
    photos = [*data.photos(), *(view.photo for split in splits for view in split.queries)]
    seconds = detect_all(workspace, distinct(photos))
    return DetectedData(data, splits, sample, seconds, data.warnings)


def _unseen(split: Split) -> Mapping[str, str]:
    if split.unseen is not None:
        return split.unseen
    photos = [*(view.photo for view in split.queries), *split.stored]
    return {key: photo.id for photo in photos for key in (photo.key, photo.source_key)}
