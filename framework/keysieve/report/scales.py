"""Axes: their range and round ticks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from keysieve.runs.measures import Measure


@dataclass
class Scale:
    """The range of an axis, and the labels along it."""

    low: float
    high: float
    ticks: dict[float, str]
    log: bool = False

    def share(self, value: float) -> float:
        """How far along the axis `value` lies, from 0 to 1."""
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def categorical(names: Sequence[str]) -> Scale:
    return Scale(-0.5, len(names) - 0.5, dict(enumerate(names)))


def linear(metric: Measure, values: Sequence[float], *, from_zero: bool = False) -> Scale:
    """Bars need `from_zero`, as their length stands for their value."""
    ends = [*values, 0] if from_zero else values
    low, high = min(ends), max(ends)
    span = high - low if high - low > 1e-6 * abs(high) else abs(high) or 1
    low -= 0 if from_zero and low == 0 else 0.07 * span
    high += 0.07 * span
    power = 10.0 ** math.floor(math.log10((high - low) / 7))
    step = next(power * size for size in (1, 2, 5, 10) if (high - low) / (power * size) <= 7)
    ticks = [step * at for at in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Scale(low, high, _labelled(metric, ticks))


def fitting(metric: Measure, values: Sequence[float]) -> Scale:
    """Logarithmic where the values span a wide range, and else linear."""
    if min(values) <= 0 or max(values) / min(values) < 8:
        return linear(metric, values)
    margin = (max(values) / min(values)) ** 0.06
    low, high = min(values) / margin, max(values) * margin
    decades = math.log10(high / low)
    sizes = (1, 2, 5) if decades < 2.4 else (1,)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)), int(decades / 7) + 1)
    ticks = [size * 10.0**power for power in powers for size in sizes]
    return Scale(low, high, _labelled(metric, [t for t in ticks if low <= t <= high]), log=True)


def _labelled(metric: Measure, ticks: Sequence[float]) -> dict[float, str]:
    return {tick: metric.text(tick, short=True) for tick in ticks}
