"""The best that all points score on a benchmark, and how each entry compares with that."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from keysieve.report.entries import Entry
from keysieve.runs.intervals import Interval, paired_interval

_MORE_DATA = (1.25, 1.5, 2, 3, 4, 6, 8, 12, 16, 25, 40, 60)
_MOST_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class Baseline:
    """All points in the pipeline of `entry`, which keeps them itself or has them as a control."""

    entry: Entry
    tolerance: float

    def column(self, metric: str) -> str:
        return metric if self.entry.keeps_all else f"{metric}_of_all"

    def value(self, metric: str) -> float | None:
        return self.entry.metrics.get(self.column(metric))

    @property
    def quality(self) -> float:
        return self.entry.metrics[self.column(self.entry.primary)]

    @property
    def margin(self) -> float:
        """The loss that is accepted."""
        return self.entry.measure.margin(self.tolerance, self.quality)

    def _pairs(self, entry: Entry) -> tuple[list[float], list[float], list[str]]:
        """Each item's score for the entry and for all points, and its group."""

        def key(row: dict[str, Any]) -> tuple[str, str]:
            return row["item"], row["group"]

        metric, column = entry.primary, self.column(entry.primary)
        theirs = {key(row): row[column] for row in self.entry.items if column in row}
        rows = [row for row in entry.items if metric in row and key(row) in theirs]
        return [r[metric] for r in rows], [theirs[key(r)] for r in rows], [r["group"] for r in rows]

    def change(self, entry: Entry) -> Interval:
        """The entry's score less that of all points."""
        own = entry.against("all")
        if own is not None and entry.metrics[f"{entry.primary}_of_all"] == self.quality:
            return own
        if not (pairs := self._pairs(entry))[0]:  # The same images under other names.
            return Interval(entry.quality - self.quality, None, None)
        return paired_interval(*pairs)

    def is_likely(self, entry: Entry) -> bool:
        """Whether the entry's own score is within the tolerance."""
        return entry.measure.sign * (entry.quality - self.quality) >= -self.margin

    def is_within(self, entry: Entry) -> bool:
        """Whether even the worst that the data allows is within the tolerance."""
        worst = self.change(entry).worst(entry.measure.sign)
        return not entry.is_at_chance and worst is not None and worst >= -self.margin

    def groups_needed(self, entry: Entry) -> int | None:
        """About how many groups like these would show the entry to be within the tolerance."""
        own, theirs, groups = map(np.array, self._pairs(entry))
        names, labels = np.unique(groups, return_inverse=True)
        if not len(names):
            return None
        differences = own - theirs
        for factor in (factor for factor in _MORE_DATA if factor * len(own) <= _MOST_ROWS):
            wanted, copies = int(np.ceil(factor * len(names))), int(np.ceil(factor))
            more = (labels + len(names) * np.arange(copies)[:, None]).ravel()
            kept, sides = more < wanted, (np.tile(side, copies) for side in (differences, theirs))
            changes, bases = (side[kept] for side in sides)
            changes += differences.mean() - changes.mean()
            interval = paired_interval(bases + changes, bases, more[kept].tolist())
            worst = interval.worst(entry.measure.sign)
            if worst is not None and worst >= -self.margin:
                return wanted
        return None


def best_baseline(entries: Iterable[Entry], tolerance: float) -> Baseline | None:
    """Losing nothing in a weak pipeline is no advice, so all are held against the best one."""
    known = [Baseline(e, tolerance) for e in entries if e.keeps_all or "all" in e.controls]
    return max(known, key=lambda each: each.entry.measure.sign * each.quality, default=None)
