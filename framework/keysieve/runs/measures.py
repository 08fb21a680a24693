"""What each number in a result means, and how it is written."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import copysign, isfinite
from typing import Literal

from keysieve.contracts.metrics import Metric
from keysieve.core.errors import KeysieveError, suggestion

MISSING = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
_SCALES = {
    "bytes": {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12},
    "seconds": {"ms": 1e-3, "s": 1},
}


@dataclass(frozen=True)
class Measure:
    """One name in a result's `metrics`. A run stores these, so it reads without its plugins.

    Attributes:
        unit: Any text. "share", "bytes", "seconds" and "count" have their own ways to be written.
        range: The least and the most that it can be; None for no limit.
        shown: What the terminal shows of it: its value, that and its intervals, or nothing.
    """

    name: str
    label: str
    unit: str = ""
    range: Sequence[float | None] = (None, None)
    higher_is_better: bool = True
    shown: Literal["value", "intervals", ""] = ""

    @property
    def sign(self) -> int:
        """What to multiply a value by, so that higher is better."""
        return 1 if self.higher_is_better else -1

    @property
    def is_share(self) -> bool:
        """Whether it runs from 0 to 1, so that a difference means the same at any level."""
        return tuple(self.range) == (0, 1)

    def margin(self, tolerance: float, baseline: float) -> float:
        """The loss that is accepted: `tolerance` from 0 to 1, and else that share of `baseline`."""
        return tolerance if self.is_share else tolerance * abs(baseline)

    def difference(self, own: float, other: float) -> float:
        """What a reader gets from the two figures as they are written."""

        def written(value: float) -> float:
            is_short = self.unit == "count" or abs(value) >= 100
            size = (
                float(_significant(abs(value)).replace(",", ""))
                if is_short
                else round(abs(value), 3)
            )
            return copysign(size, value)

        return written(own) - written(other)

    def text(self, value: float | None, *, short: bool = False) -> str:
        """A value with its unit; `short` drops trailing zeros, as on an axis."""
        if value is None:
            return MISSING
        if value < 0:
            return MINUS + self.text(-value, short=short)
        if self.unit == "share":
            return f"{_significant(100 * value)}%"
        if units := _SCALES.get(self.unit):
            unit = next((u for u in reversed(units) if value >= units[u]), next(iter(units)))
            return f"{_significant(value / units[unit])} {unit}"
        if self.unit == "count":
            return _significant(value)
        digits = (
            _significant(value) if value >= 100 else f"{value:.6g}" if short else f"{value:.3f}"
        )
        return f"{digits} {self.unit}".rstrip()


def count(amount: int, noun: str) -> str:
    """Such as "1 run" and "2 runs"."""
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{amount:,} {noun if amount == 1 else plural}"


def _significant(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


_COSTS = {
    name: Measure(name, label, unit, higher_is_better=name == "storage_saved")
    for name, label, unit in [
        ("keypoints_detected", "points detected", "count"),
        ("keypoints_kept", "points kept", "count"),
        ("kept_fraction", "share kept", "share"),
        ("images_without_points", "images without points", "count"),
        ("storage_bytes", "bytes stored", "bytes"),
        ("storage_saved", "storage saved", "share"),
        ("payback_queries", "queries to pay back", "count"),
        ("time_query_all_s", "query time, all points", "seconds"),
        ("time_extract_s", "extraction time", "seconds"),
        ("time_extract_all_s", "extraction time, all points", "seconds"),
        ("time_match_s", "matching time", "seconds"),
    ]
}
_TIME = re.compile(r"time_(\w+)_s")


def measures_of(metrics: Sequence[Metric]) -> dict[str, Measure]:
    """The numbers that these metrics give, by name."""
    measures: dict[str, Measure] = {}
    for metric in metrics:
        limits = [float(end) if isfinite(end) else None for end in metric.range]
        for position, (name, label) in enumerate(metric.labels().items()):
            if name in (*measures, *_COSTS, "item", "group") or _TIME.fullmatch(name):
                raise KeysieveError(f"metric={metric.name}: the name '{name}' is taken. Rename it.")
            measure = Measure(name, label, metric.unit, limits, metric.higher_is_better)
            if metric.is_featured or not position:
                measure = replace(measure, shown="intervals" if metric.is_featured else "value")
            measures[name] = measure
    return measures


def find_measure(name: str, known: Mapping[str, Measure]) -> Measure:
    """The measure of any name: a metric's, a cost's, or either with a control after it."""
    return _found(name, known) or Measure(name, name.replace("_", " "))


def known_measure(name: str, known: Mapping[str, Measure]) -> Measure:
    """As `find_measure`, for a name that a user gave as the objective."""
    if (measure := _found(name, known)) is None:
        hint = suggestion(name, [*known, *_COSTS])
        raise KeysieveError(f"objective={name} is not a metric of this task. {hint}")
    return measure


def _found(name: str, known: Mapping[str, Measure]) -> Measure | None:
    if found := known.get(name) or _COSTS.get(name):
        return found
    if stage := _TIME.fullmatch(name):
        return Measure(
            name, f"{stage[1].replace('_', ' ')} time", "seconds", higher_is_better=False
        )
    if name.endswith("_bytes"):
        label = f"{name.removesuffix('_bytes').replace('_', ' ')} size"
        return Measure(name, label, "bytes", higher_is_better=False)
    if parts := re.fullmatch(r"(.+)_(vs|of)_(.+)", name):
        base = find_measure(parts[1], known)
        return replace(base, name=name, label=f"{base.label} {parts[2]} {parts[3]}")
    return None
