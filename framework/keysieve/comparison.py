"""Scores one trial: the run's selector, then each control at the same counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter

import numpy as np

from keysieve.arrays import Record
from keysieve.contracts.selectors import Selector
from keysieve.keys import joined
from keysieve.metrics.matching import share
from keysieve.parallel import using_threads
from keysieve.plan import Plan
from keysieve.stages.selection import Sieve
from keysieve.stages.thinning import Kept, Thinning, kept_key, thin, untouched
from keysieve.stages.training import Trainer
from keysieve.tasks.base import Outcome, Trial
from keysieve.timing import quickest

_TIMED_ITEMS = 20
_TIMING_SECONDS = 1.0


@dataclass
class Score:
    """Per-item quality, figures for the trial as a whole, and a digest of each draw's points."""

    items: list[dict[str, float]]
    totals: dict[str, float]
    points: frozenset[str]


def averaged(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """The mean of each name over the rows that have it."""
    values: dict[str, list[float]] = {}
    for row in rows:
        for name, value in row.items():
            values.setdefault(name, []).append(value)
    # The mean of equal numbers can differ from them in the last digit.
    return {n: v[0] if min(v) == max(v) else sum(v) / len(v) for n, v in values.items()}


class Comparison:
    """Runs a trial. Afterwards `own` and `controls` hold the scores."""

    def __init__(
        self, plan: Plan, trial: Trial, trainer: Trainer, controls: Mapping[str, Selector]
    ) -> None:
        self.trial, self._trainer, self._settings = trial, trainer, plan.settings
        self._bench, self._runner = trainer.evidence.bench, trainer.evidence.runner
        everything = untouched(self._bench, trial.stored + trial.probes)
        count = len(everything.kept if plan.settings.apply_to == "both" else trial.stored)
        self._views = [kept.view for kept in everything.kept[:count]]
        self._rest = everything.kept[count:]
        offered = everything.counts[:count]
        self._all = Thinning(everything.kept[:count], offered, offered)

        seconds = trial.fit(trainer)
        self.sieve = plan.saved.sieve if plan.saved else Sieve([*map(trainer.fit, plan.selectors)])
        budgets = [plan.settings.budget] * count
        self.thinning = self._all
        if plan.thins:
            self.thinning = thin(self.sieve, self._bench, self._runner, self._views, budgets)
        self.kept = self.thinning.kept + self._rest
        self.outcome = trial.score(self.kept, again=True)
        key = self._key(self.kept)
        self._bench.cache.get("scores", key, lambda: _stored(self.outcome))

        self.controls = {name: self._control(control) for name, control in controls.items()}
        seconds |= self._selection_seconds() | self.outcome.seconds | self._query_seconds(controls)
        times = {f"time_{stage}_s": value for stage, value in seconds.items()}
        totals = self._sizes(self.thinning) | self.outcome.sizes | times
        self.own = Score(self.outcome.items, totals, frozenset([key]))

    def is_a_draw_of(self, control: str) -> bool:
        """Whether the run's selector is the random control of that name."""
        return [(s.name, s.is_random) for s in self.sieve.selectors] == [(control, True)]

    def _key(self, kept: Sequence[Kept]) -> str:
        return joined(self.trial.key, kept_key(self._bench, kept))

    def _sizes(self, thinning: Thinning) -> dict[str, float]:
        stored = len(self.trial.stored)
        point = self._bench.features(self._views[0].photo).bytes_per_point
        weights = sum(k.weights.nbytes for k in thinning.kept[:stored] if k.weights is not None)
        size = point * sum(thinning.counts[:stored]) + weights
        whole = point * sum(thinning.offered[:stored])
        return {
            "keypoints_detected": float(np.mean(thinning.offered)),
            "keypoints_kept": float(np.mean(thinning.counts)),
            "kept_fraction": share(sum(thinning.counts), sum(thinning.offered)),
            "images_without_points": thinning.counts.count(0),
            "storage_bytes": size,
            "storage_saved": share(whole - size, whole),
        }

    def _control(self, selector: Selector) -> Score:
        thinnings = [self._all]
        keeps_all = selector.ranks_only and self.thinning.counts == self._all.counts
        if selector.name != "all" and not keeps_all:
            fitted, counts = self._trainer.fit(selector), self.thinning.counts
            thinnings = [
                thin(Sieve([fitted], draw), self._bench, self._runner, self._views, counts)
                for draw in range(self._settings.draws if selector.is_random else 1)
            ]
        draws = [self._score_control(thinning) for thinning in thinnings]
        items = [averaged(rows) for rows in zip(*(draw.items for draw in draws), strict=True)]
        points = frozenset(key for draw in draws for key in draw.points)
        return Score(items, averaged([draw.totals for draw in draws]), points)

    def _score_control(self, thinning: Thinning) -> Score:
        kept = thinning.kept + self._rest
        key = self._key(kept)
        entry = self._bench.cache.get_shared(
            "scores", key, lambda: _stored(self.trial.score(kept, again=thinning is self._all))
        )
        return Score(entry["items"], self._sizes(thinning) | entry["sizes"], frozenset([key]))

    def _selection_seconds(self) -> dict[str, float]:
        """A selector pays for a vocabulary only if the task would not have trained it anyway."""
        stages, shared = self.sieve.stages, self.trial.vocabulary_keys()
        words = {v.key: v.entry.seconds for stage in stages for v in stage.vocabularies.values()}
        fit = sum(stage.state.seconds for stage in stages)
        fit += sum(seconds for key, seconds in words.items() if key not in shared)
        return {
            "fit": fit,
            "select": self.thinning.seconds,
            "selection": fit + self.thinning.seconds,
        }

    def _query_seconds(self, controls: Mapping[str, Selector]) -> dict[str, float]:
        """Mean seconds per item on one thread, in turns with all points so that load is shared."""
        answerers = {"query": self.trial.answerer(self.kept)}
        if "all" in controls and self.thinning.counts != self._all.counts:
            answerers["query_all"] = self.trial.answerer(self._all.kept + self._rest)
        sample = np.random.default_rng(0).permutation(len(self.trial.labels))[:_TIMED_ITEMS]
        rows: list[dict[str, float]] = []
        with using_threads(1):
            deadline = perf_counter() + _TIMING_SECONDS
            for item in sample.tolist():
                rows.append({})
                for name in list(answerers)[:: 1 if len(rows) % 2 else -1]:
                    rows[-1][name] = quickest(partial(answerers[name], item), self.trial.key)
                if len(rows) >= 5 and perf_counter() > deadline:
                    break
        seconds = averaged(rows)
        return {"query_all": seconds["query"]} | seconds if "all" in controls else seconds


def _stored(outcome: Outcome) -> Record:
    return {"items": outcome.items, "sizes": outcome.sizes}
