"""What a run needs from a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from keysieve.arrays import Array
from keysieve.photos import Photo
from keysieve.stages.fitted import View
from keysieve.stages.thinning import Kept
from keysieve.stages.training import Trainer


class Picture(NamedTuple):
    """An RGB image to keep with the run."""

    kind: str
    title: str
    caption: str
    image: Array


class Chance(NamedTuple):
    """The mean and the deviation of each item's `metric` if its answer were a guess.

    Attributes:
        least_gain: A mean that beats chance by less than this has nothing for a selector to lose.
    """

    metric: str
    means: Sequence[float]
    deviations: Sequence[float]
    least_gain: float = 0.05


@dataclass
class Outcome:
    """The scores of one set of kept points.

    Attributes:
        items: Quality metrics of each pair or query, less those undefined for it.
        facts: More columns for each item, which are not compared with the controls.
        sizes: Bytes, which depend on the kept points alone.
        seconds: The time of each stage.
        details: Whatever the task needs to draw pictures later.
    """

    items: list[dict[str, float]]
    facts: list[dict[str, float]] = field(default_factory=list)
    sizes: dict[str, float] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    details: list[Any] = field(default_factory=list)


class Trial(ABC):
    """Pairs, or a fold of queries. Kept points are listed for `stored`, then for `probes`."""

    stored: list[View]
    probes: list[View]
    labels: list[tuple[str, str]]
    """The name and the group of each item."""
    primary: str
    evidence: list[Photo]
    evidence_description: str
    unseen: dict[str, str]
    """The ids of the images that a saved selector must not have learnt from, by their keys."""

    key: str
    """A digest of all that scores depend on besides the kept points; set by `fit`."""

    @abstractmethod
    def fit(self, trainer: Trainer) -> dict[str, float]:
        """Prepare what doesn't depend on the selector; gives the seconds of each stage."""

    @abstractmethod
    def score(self, kept: Sequence[Kept], *, again: bool) -> Outcome:
        """Score the kept points; `again` says that they will be timed too."""

    @abstractmethod
    def answerer(self, kept: Sequence[Kept]) -> Callable[[int], object]:
        """A function that answers the item at a position and does nothing else, for timing."""

    @abstractmethod
    def pictures(self, kept: Sequence[Kept], outcome: Outcome, count: int) -> Iterator[Picture]:
        """Pictures of up to `count` items, the worst first."""

    @abstractmethod
    def chance(self) -> Chance:
        """What guessing would score."""

    def vocabulary_keys(self) -> set[str]:
        """The vocabularies that are needed whatever the selector."""
        return set()

    def write_rankings(self, outcome: Outcome, folder: Path) -> None:  # noqa: B027
        """Write each query's ranking, if the task has any."""
