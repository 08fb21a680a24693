"""Runs a task on a set of kept points. Whoever keeps the same points shares the predictions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import fmean
from typing import Any

import numpy as np

from keysieve.compute.timing import timed
from keysieve.contracts.datasets import Data, Split
from keysieve.contracts.matchers import Matcher
from keysieve.contracts.plugin import blaming
from keysieve.contracts.tasks import Task
from keysieve.core.arrays import Record, checked_record, nested, unnested
from keysieve.core.digests import digest, joined
from keysieve.images.photos import View
from keysieve.runs.context import Place, SplitContext, place_of
from keysieve.runs.plan import Plan
from keysieve.stages.retriever import Retriever
from keysieve.stages.thinning import KeptPoints, Thinning, kept_key, untouched
from keysieve.stages.training import Trainer
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import CacheEntry

_INDEX_STAGES = ("encode", "index", "reduce")


@dataclass(frozen=True, eq=False)
class Predictor:
    """A task on one split, with all that doesn't depend on the selector.

    Attributes:
        all_points: Every point of the views that a selector thins.
        untouched: Every point of the other views.
        seconds: What training the encoder and finding its words took.
    """

    workspace: Workspace
    task: Task
    data: Data
    split: Split
    repeats: int
    matcher: Matcher | None
    retriever: Retriever | None
    all_points: Thinning
    untouched: Sequence[KeptPoints]
    seconds: Mapping[str, float]

    @cached_property
    def views(self) -> list[View]:
        """The views that a selector thins."""
        return [kept.view for kept in self.all_points.kept]

    @cached_property
    def _places(self) -> dict[Place, int]:
        views = enumerate([*map(View, self.split.stored), *self.split.queries])
        return {place_of(view, is_stored=n < len(self.split.stored)): n for n, view in views}

    @cached_property
    def _training_rows(self) -> Any:
        allowed = {photo.key for photo in self.split.training}
        rows = sorted((p.key, row) for row, p in enumerate(self.split.stored) if p.key in allowed)
        return np.array([row for _, row in rows], np.intp)

    @cached_property
    def _index_key(self) -> str:
        return digest(
            self.retriever and self.retriever.key, self._training_rows, self.workspace.seed
        )

    @cached_property
    def key(self) -> str:
        """A digest of all that predictions and scores depend on, besides the kept points."""
        code = [plugin and self.workspace.key_of(plugin) for plugin in (self.task, self.matcher)]
        truth = self.data.identity(), self.split.items, [place[1] for place in self._places]
        return digest(code, truth, self.repeats, self._index_key)

    def index(self, thinning: Thinning, *, keep: bool) -> Record | None:
        """The encoder's index of the kept points, if the task searches. `keep` caches it."""
        if self.retriever is None:
            return None
        stored, cache = thinning.kept[: len(self.split.stored)], self.workspace.cache
        key = joined(self._index_key, kept_key(self.workspace, stored))
        build = partial(self.retriever.index, stored, self._training_rows)
        return (
            cache.get_shared("index", key, build) if keep else cache.find("index", key) or build()
        )

    def kept_key(self, thinning: Thinning) -> str:
        """A digest of the task and the points."""
        return joined(self.key, kept_key(self.workspace, [*thinning.kept, *self.untouched]))

    def prepared(self, thinning: Thinning) -> CacheEntry:
        """The task's "state" for these points, and the "seconds" of the steps that it names."""
        if type(self.task).prepare is Task.prepare:
            return CacheEntry.of({"seconds": {}})

        def prepare() -> Record:
            context = self._context(thinning, self.index(thinning, keep=True))
            with blaming(self.task):
                state = self.workspace.ready(self.task).prepare(self.split, context)
                state = checked_record(state, "prepare")
            seconds = defaultdict[str, float](float)
            for step, spent in [("match", sum(context.match_seconds)), *context.step_seconds]:
                seconds[step] += spent
            return nested("state", state) | {"seconds": seconds}

        return self.workspace.cache.get_shared("prepared", self.kept_key(thinning), prepare)

    def context(self, thinning: Thinning, index: Record | None = None) -> SplitContext:
        """What the task is handed. It can search only if it is given the index."""
        state = unnested("state", self.prepared(thinning))
        return replace(self._context(thinning, index), state=state)

    def _context(self, thinning: Thinning, index: Record | None) -> SplitContext:
        searcher = None
        if self.retriever is not None and index is not None:
            keys = [photo.key for photo in self.split.stored]
            searcher = self.retriever, self.retriever.open(index, keys)
        kept, stream = [*thinning.kept, *self.untouched], self.task.stage
        return SplitContext(
            self.workspace, self.data, kept, self._places, self.matcher, searcher, stream
        )


@dataclass(frozen=True, eq=False)
class Predictions:
    """A task's predictions from one set of kept points.

    Attributes:
        key: A digest of the task and the points.
        stored: The predictions, with the "sizes" of the index, each stage's "seconds", and the
            "costs" of each item.
    """

    predictor: Predictor
    thinning: Thinning
    key: str
    stored: Record

    @cached_property
    def items(self) -> list[list[Record]]:
        """For each item, its prediction in each repeat."""
        records: dict[str, dict[str, Any]] = defaultdict(dict)
        for name, value in self.stored.items():
            place, _, own = name.partition(".")
            records[place][own] = value
        count, repeats = len(self.predictor.split.items), range(self.predictor.repeats)
        return [[records[f"{item} {repeat}"] for repeat in repeats] for item in range(count)]


def thinned_views(plan: Plan, split: Split) -> list[View]:
    """The views that a selector thins: the stored ones, then perhaps the queries."""
    return [*map(View, split.stored), *(split.queries if plan.settings.apply_to == "both" else ())]


def fit_predictor(plan: Plan, data: Data, split: Split, trainer: Trainer) -> Predictor:
    """Train what the task needs whatever the selector, such as the encoder's vocabulary."""
    workspace, stored = trainer.images.workspace, [*map(View, split.stored)]
    thinned = thinned_views(plan, split)
    others = [*stored, *split.queries][len(thinned) :]
    retriever, seconds = None, {}
    if plan.uses("encoder"):
        retriever = Retriever.fit(trainer, plan.encoder, plan.reducer, plan.settings.rerank)
        models = [retriever.encoder.state, *retriever.vocabularies.values()]
        seconds = {"vocabulary": sum(m.seconds for m in models), "words": retriever.prepare(stored)}
        retriever.prepare(split.queries)
    repeats = plan.settings.repeats if plan.uses("repeats") else 1
    matcher = plan.matcher if plan.uses("matcher") else None
    points = untouched(workspace, thinned), untouched(workspace, others).kept
    return Predictor(
        workspace, plan.task, data, split, repeats, matcher, retriever, *points, seconds
    )


def predict(predictor: Predictor, thinning: Thinning, *, keep_index: bool) -> Predictions:
    """Run the task on every item, unless the cache has its predictions for these points."""
    workspace, key = predictor.workspace, predictor.kept_key(thinning)
    compute = partial(_predict_all, predictor, thinning, keep_index)
    return Predictions(
        predictor, thinning, key, workspace.cache.get_shared("predictions", key, compute)
    )


def _predict_all(predictor: Predictor, thinning: Thinning, keep_index: bool) -> Record:
    index, task = predictor.index(thinning, keep=keep_index), predictor.task
    context, prepared = predictor.context(thinning, index), predictor.prepared(thinning)
    work = partial(predict_item, predictor, thinning, context)
    results = predictor.workspace.runner.map(
        f"Predicting: {task.name}", work, predictor.split.items
    )
    sizes = {name: size for name, size in context.state.items() if name.endswith("_bytes")}
    record: dict[str, Any] = {"costs": [], "sizes": sizes}
    seconds: dict[str, float] = defaultdict(float, prepared["seconds"])
    if prepared.seconds:
        seconds[task.preparation] += prepared.seconds
    if predictor.retriever is not None and index is not None:
        sizes |= predictor.retriever.sizes(index)
        seconds |= {s: index[f"{s}_seconds"] for s in _INDEX_STAGES if f"{s}_seconds" in index}
    for position, (predictions, costs, own_seconds) in enumerate(results):
        for repeat, prediction in enumerate(predictions):
            record |= nested(f"{position} {repeat}", prediction)
        record["costs"].append(costs)
        if "time_match_s" in costs:
            seconds["match"] += costs["time_match_s"]
        seconds[task.stage] += own_seconds
    return record | {"seconds": seconds}


def predict_item(
    predictor: Predictor, thinning: Thinning, context: SplitContext, item: Any
) -> tuple[list[Record], dict[str, float], float]:
    """Each repeat's prediction, the item's own costs, and the task's seconds besides matching."""
    task, predictions, seconds = predictor.workspace.ready(predictor.task), [], []
    contexts = [replace(context, repeat=repeat) for repeat in range(predictor.repeats)]
    for each in contexts:
        with blaming(task, item.id):
            prediction, spent = timed(partial(task.predict, item, each))
            predictions.append(checked_record(prediction, "predict"))
        seconds.append(spent)
    costs = {}
    if read := contexts[0].read:
        costs["keypoints_detected"] = fmean(thinning.offered[position] for position in read)
        costs["keypoints_kept"] = fmean(thinning.counts[position] for position in read)
    if contexts[0].match_seconds:
        costs["time_match_s"] = fmean(sum(each.match_seconds) for each in contexts)
    return predictions, costs, fmean(seconds)
