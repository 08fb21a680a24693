"""A metric turns one item's prediction and truth into numbers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from math import inf, isfinite
from numbers import Real
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from keysieve.contracts.plugin import Plugin
from keysieve.core.arrays import Record, described
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features
from keysieve.images.photos import Photo, View


class MetricContext(Protocol):
    """The data, and what was kept of its images. Positions are in the images' original pixels."""

    @property
    def data(self) -> Any:
        """What the dataset returned."""

    @property
    def state(self) -> Record:
        """What the task's `prepare` returned."""

    def stored(self, photo: Photo) -> Features:
        """The kept features of a stored image, such as a pair's reference."""

    def query(self, view: Photo | View) -> Features:
        """The features of a query image, such as a pair's target."""


class Metric(Plugin, ABC):
    """Scores each item of a task. The framework adds the means, the controls and the intervals."""

    kind: ClassVar[str] = "metric"
    tasks: ClassVar[tuple[str, ...]] = ()
    """The tasks whose predictions it scores. It is computed in every run of those."""
    label: ClassVar[str] = ""
    """Its name in tables and charts. Unset: `name`, with spaces."""
    unit: ClassVar[str] = ""
    """Written after each value, such as "px". With "count", values get no fixed decimals."""
    range: ClassVar[tuple[float, float]] = (-inf, inf)
    """The least and the most that it can give. A score outside them stops the run."""
    higher_is_better: ClassVar[bool] = True
    """False for an error or a cost. Verdicts, sorting and charts follow it."""
    is_featured: ClassVar[bool] = True
    """Whether the terminal and the report show its intervals even if it is not primary."""
    uses_prediction: ClassVar[bool] = True
    """False if it reads only the kept features, and so is not computed again for each repeat."""

    def labels(self) -> Mapping[str, str]:
        """To give several numbers: the label of each, by its name. The first is the main one."""
        return {self.name: self.label or self.name.replace("_", " ")}

    def calibrated(self, predictions: Sequence[Record]) -> Self:
        """A copy with anything, such as a threshold, that all items of a split set together."""
        return self

    @abstractmethod
    def score(
        self, prediction: Record, truth: Any, context: MetricContext
    ) -> float | Mapping[str, float] | None:
        """A finite number, or one for each name in `labels`. `truth` is the item, such as a `Pair`.

        Give a failed prediction a bad score. Return None only where the truth leaves the metric
        undefined, whatever points are kept.
        """


def checked_scores(returned: Any, metric: Metric, names: list[str]) -> dict[str, float]:
    """What a metric returned, by name, or an error that says what is wrong."""
    if returned is None:
        return {}
    scores = returned if isinstance(returned, Mapping) else {names[0]: returned}
    for name, value in scores.items():
        if name not in names:
            raise KeysieveError(f"it returned '{name}', which its labels() don't list")
        if not isinstance(value, Real | np.bool_):
            raise KeysieveError(
                f"it must return a number, a dict of numbers or None, not {described(value)}"
            )
        if not isfinite(value):
            raise KeysieveError(f"it returned {value}; give a failure a bad score that is finite")
        if not metric.range[0] <= float(value) <= metric.range[1]:
            raise KeysieveError(f"it returned {float(value):g}, outside its range {metric.range}")
    return {name: float(value) for name, value in scores.items()}
