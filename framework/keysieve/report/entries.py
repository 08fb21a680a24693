"""One row of a report: the runs that differ only in their seed."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from statistics import fmean
from typing import Any

from keysieve.report import wording
from keysieve.runs.intervals import Interval, paired_interval
from keysieve.runs.measures import MISSING, Measure
from keysieve.runs.plan import CHAIN, SLOTS
from keysieve.runs.results import Result

# The benchmark's digest already stands for what is in dataset.root, and for what was skipped.
_NOT_EXPERIMENTAL = {
    *("cache_limit", "objective", "mlflow_experiment", "tolerance"),
    *("output", "cache", "workers", "scheduler", "save_rankings", "pictures", "name", "figures"),
    *("seed", "dataset.root", "save_selector", "skip_unreadable", "save_matches"),
}


@dataclass(eq=False)
class Entry:
    """Finished runs with equal options and code, one per seed. Numbers are means over them.

    Attributes:
        versions: Further options, such as "selector version", for code that changed between runs.
    """

    runs: list[Result]
    figures: list[Mapping[str, Any]] = field(default_factory=list)
    versions: Mapping[str, int] = field(default_factory=dict)
    _intervals: dict[tuple[str, str], Interval] = field(default_factory=dict)

    @cached_property
    def options(self) -> dict[str, Any]:
        return _experimental_options(self.runs[0]) | dict(self.versions)

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The runs' metrics, and `<metric>_of_<control>`; intervals come from `against`."""
        own, known = _means([run.metrics for run in self.runs]), self.runs[0].measures
        return {
            name: value
            for name, value in own.items()
            if name in known or not ("_vs_" in name and name.endswith(("_low", "_high")))
        } | {
            f"{name}_of_{control}": value
            for control in self.controls
            for name, value in _means([run.controls.get(control, {}) for run in self.runs]).items()
        }

    @cached_property
    def items(self) -> list[dict[str, Any]]:
        """Rows as `Result.items` gives them."""
        tables = [run.items() for run in self.runs]
        if len(tables) == 1:
            return tables[0]
        rows: dict[tuple[str, str], list[dict[str, float]]] = defaultdict(list)
        for table in tables:
            for row in table:
                rows[row.pop("item"), row.pop("group")].append(row)
        return [
            {"item": item, "group": group, **_means(seeds)} for (item, group), seeds in rows.items()
        ]

    @property
    def controls(self) -> list[str]:
        return list(self.runs[0].controls)

    @property
    def primary(self) -> str:
        return self.runs[0].primary

    @property
    def quality(self) -> float:
        return self.metrics[self.primary]

    @property
    def measure(self) -> Measure:
        """What the primary metric is."""
        return self.runs[0].measure(self.primary)

    @property
    def merit(self) -> float:
        """The quality, turned so that higher is better."""
        return self.measure.sign * self.quality

    @property
    def keeps_all(self) -> bool:
        return self.metrics.get("kept_fraction", 1) >= 1

    @property
    def selector(self) -> str:
        """The whole chain, with caveats."""
        return " > ".join(self.shown(slot) for slot in CHAIN if self.options.get(slot))

    @property
    def is_at_chance(self) -> bool:
        """Whether even all points score no better than guesses."""
        return any(run.provenance.get("at_chance") for run in self.runs)

    @property
    def size(self) -> float:
        """The bytes that are stored."""
        return self.metrics.get("storage_bytes", self.metrics["keypoints_kept"])

    def shortfall(self, control: str) -> str:
        """The counts, if a control kept fewer points than the runs did."""
        return next(filter(None, (run.shortfall(control) for run in self.runs)), "")

    def shown(self, option: str) -> str:
        """An option's value as text, with the caveat that goes with a plugin's name."""
        value = self.options.get(option)
        if option == "budget":
            return wording.budget(value)
        if value is None:
            return MISSING
        return self.with_caveat(str(value)) if option in SLOTS else str(value)

    def with_caveat(self, plugin: str) -> str:
        caveat = self.runs[0].caveats.get(plugin)
        return f"{plugin} ({caveat})" if caveat else plugin

    def per(self, column: str, metric: str) -> dict[str, float]:
        """The mean of `metric` for each "item" or each "group"."""
        values = defaultdict(list)
        for row in self.items:
            if metric in row:
                values[row[column]].append(row[metric])
        return {name: fmean(numbers) for name, numbers in values.items()}

    def against(self, control: str, metric: str = "") -> Interval | None:
        """A metric (unset: the primary one) less the control's, if both were measured."""
        metric = metric or self.primary
        if (theirs := f"{metric}_of_{control}") not in self.metrics:
            return None
        if (control, metric) not in self._intervals:
            rows = [row for row in self.items if metric in row]
            same = all(control in run.provenance.get("same_points", ()) for run in self.runs)
            sides = ([row[column] for row in rows] for column in (metric, theirs, "group"))
            self._intervals[control, metric] = paired_interval(*sides, same_points=same)
        return self._intervals[control, metric]


def age(run: Result) -> tuple[datetime, str]:
    """What puts runs in the order that they were started in."""
    return datetime.fromisoformat(run.started), run.id


def merge(results: Iterable[Result]) -> list[Entry]:
    """Entries for finished runs of one benchmark, best first. A repeat replaces the older run."""
    ordered = sorted(results, key=age)
    alike: dict[str, Entry] = {}
    for run, versions in zip(ordered, code_versions(ordered), strict=True):
        # JSON tells a budget of 1 point from one of 1.0, which Python's equality does not.
        key = json.dumps([_experimental_options(run), versions], sort_keys=True)
        entry = alike.setdefault(key, Entry([], [], versions))
        entry.runs = [*(r for r in entry.runs if r.config["seed"] != run.config["seed"]), run]
        entry.figures += run.config.get("figures") or ()
    return sorted(
        alike.values(), key=lambda entry: (-entry.merit, entry.metrics.get("kept_fraction", 1))
    )


def code_versions(runs: Sequence[Result]) -> list[dict[str, int]]:
    """For each run, a number for each slot whose code or files differ under equal options."""
    seen: dict[str, list[str]] = defaultdict(list)
    places: list[dict[str, tuple[list[str], int]]] = []
    for run in runs:
        code = {"keysieve": ""} | run.provenance.get("code", {})
        places.append({})
        for slot, key in code.items():
            # An upgrade changes every digest, and its own number says so once.
            within = "" if slot == "keysieve" else code["keysieve"]
            keys = seen[json.dumps([slot, run.config.get(slot), within], sort_keys=True)]
            keys += [key] * (key not in keys)
            places[-1][f"{slot} version"] = keys, keys.index(key) + 1
    return [{name: n for name, (keys, n) in own.items() if len(keys) > 1} for own in places]


def slot_of(option: str) -> str:
    """The plugin or setting that an option such as "selector.gamma" belongs to."""
    return re.split(r"[. ]", option)[0]


def differing(entries: Sequence[Entry]) -> list[str]:
    """The options that tell entries apart. A plugin's own are compared among its runs only."""
    values: dict[tuple[str, Any], set[str]] = defaultdict(set)
    for entry in entries:
        for name, value in entry.options.items():
            group, _, own = name.partition(".")
            values[name, entry.options.get(group) if own else None].add(repr(value))
    names = dict.fromkeys(name for (name, _), seen in values.items() if len(seen) > 1)
    return sorted(names, key=lambda name: slot_of(name) not in CHAIN)


def label(entry: Entry, options: Iterable[str]) -> str:
    """Name an entry by these of its options, such as "graph, gamma=20, 25%"."""
    options = list(options)
    parts = [entry.selector] if any(name in CHAIN for name in options) else []
    for name in options:
        if name in CHAIN or entry.options.get(name) is None:
            continue
        if name in (*SLOTS, "budget") and entry.options[name] != "none":
            parts.append(entry.shown(name))
        else:
            parts.append(f"{name.removeprefix('selector.')}={entry.shown(name)}")
    return ", ".join(parts) or entry.selector


def _experimental_options(result: Result) -> dict[str, Any]:
    return {
        name: value
        for name, value in result.options().items()
        if name not in _NOT_EXPERIMENTAL and name.partition(".")[0] not in _NOT_EXPERIMENTAL
    }


def _means(rows: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Means of what every row has: a payback that one seed never reaches has no mean."""
    return {
        name: fmean([row[name] for row in rows])
        for name in rows[0]
        if all(name in row for row in rows)
    }
