"""A task is a job that keypoints are used for. It turns kept features into predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np

from keysieve.contracts.datasets import Data, Split
from keysieve.contracts.metrics import MetricContext
from keysieve.contracts.plugin import Plugin
from keysieve.core.arrays import Array, Record
from keysieve.core.errors import KeysieveError
from keysieve.images.photos import Photo, View

Item = TypeVar("Item")
Value = TypeVar("Value")


class MatchedPoints(NamedTuple):
    """The matches of two images.

    Attributes:
        indices: (M, 2) rows of the kept features: the reference's, then the target's.
        confidences: (M,) float32, or None if the matcher gives none.
        reference_xy: (M, 2) positions in the reference's original pixels.
        target_xy: The same in the target's.
    """

    indices: Array
    confidences: Array | None
    reference_xy: Array
    target_xy: Array


class Picture(NamedTuple):
    """An (H, W, 3) uint8 RGB image to keep with the run. The report groups them by `kind`."""

    kind: str
    caption: str
    image: Array


class Chance(NamedTuple):
    """The mean and the deviation of each item's `metric` if its prediction were a guess.

    Attributes:
        least_gain: A mean that beats chance by less than this has nothing for a selector to lose.
    """

    metric: str
    means: Sequence[float]
    deviations: Sequence[float]
    least_gain: float = 0.05


class TaskContext(MetricContext, Protocol):
    """What a task works with: all that `MetricContext` has, and the run's matcher or encoder."""

    def match(self, reference: Photo, target: Photo, rows: Array | None = None) -> MatchedPoints:
        """Match two images' kept features with the run's matcher. The result is cached.

        With `rows`, only those of the reference's kept features take part.
        """

    def map(self, function: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
        """Apply `function` on all cores, keeping the order."""

    def timing(self, step: str) -> AbstractContextManager[None]:
        """In `prepare`, bills this thread's work inside the block to `time_<step>_s`."""

    def search(self, query: Photo | View) -> Array:
        """The places of all stored images, best first, by the run's encoder."""

    def scored_search(self, query: Photo | View) -> tuple[Array, Array]:
        """What `search` gives, and the score of the image at each place of the database."""

    def rng(self, *photos: Photo) -> np.random.Generator:
        """A stream that depends only on the seed, the repeat, and these images' content."""

    def draw_matches(
        self, reference: Photo, target: Photo, reference_xy: Array, target_xy: Array, correct: Array
    ) -> Picture:
        """Two images side by side, with a line for each match; `correct` is (M,) bool."""

    def draw_ranking(
        self, query: View, results: Sequence[Photo], relevant: Sequence[bool]
    ) -> Picture:
        """A query and its top results in a row."""


class Task(Plugin, ABC):
    """Makes a prediction for each item of a dataset. Metrics then score it."""

    kind: ClassVar[str] = "task"
    data: ClassVar[type[Data]]
    """The type of data that it scores, such as `MatchingData`."""
    primary: ClassVar[str]
    """The metric that verdicts rest on, unless a run names another with `metric=`."""
    uses: ClassVar[tuple[str, ...]] = ()
    """Options of a run that it honours: "matcher" for `context.match`, "encoder" for
    `context.search`, "repeats" to be run several times, "save_matches" and "save_rankings"."""
    metrics: ClassVar[tuple[str, ...]] = ()
    """Metrics that were written for another task, and can score its predictions too."""
    is_usual: ClassVar[bool] = False
    """Whether it scores its type of data when a run names no task."""
    dataset: ClassVar[str] = ""
    """The dataset for a run that names this task and no dataset."""
    allows_partners: ClassVar[bool] = True
    """False if a selector that matches the thinned images with each other would see the answer."""
    item_noun: ClassVar[str] = "item"
    """What the terminal and the report call one item."""
    stage: ClassVar[str] = "predict"
    """Names the time that `predict` takes besides matching, as in `time_predict_s`."""
    preparation: ClassVar[str] = "prepare"
    """Names the time that `prepare` takes besides matching and its own steps."""
    has_queries: ClassVar[bool] = True
    """False if `prepare` does the work. `time_query_s` is then each item's share of it."""
    export: ClassVar[tuple[str, ...]] = ("--to", "features.h5")
    """What `keysieve select` is told to write, in the command that a recommendation gives."""
    draws_worst: ClassVar[bool] = False
    """Whether pictures show the worst items, rather than some from the worst to the best."""

    def splits(self, data: Any, folds: int) -> Sequence[Split]:
        """The items, the images that are thinned, and those that a selector may learn from."""
        usual: Sequence[Split] = data.splits(folds)
        return usual

    def prepare(self, split: Split, context: TaskContext) -> Record:
        """Work that a split's items share, such as a map. It becomes `context.state`.

        Numbers whose names end in "_bytes" are reported among the run's sizes.
        """
        return {}

    @abstractmethod
    def predict(self, item: Any, context: TaskContext) -> Record:
        """One item's prediction, as named arrays and JSON values. There may be no keypoints."""

    def answer(self, item: Any, context: TaskContext) -> object:
        """The work that `time_query_s` measures. Unless you narrow it, all of `predict`."""
        return self.predict(item, context)

    def primary_for(self, data: Any) -> str:
        """The primary metric, if it depends on the data."""
        return self.primary

    def draw(
        self, item: Any, prediction: Record, scores: Mapping[str, float], context: TaskContext
    ) -> Picture | None:
        """A picture of one item, for the report."""
        return None

    def save(
        self,
        items: Sequence[Any],
        predictions: Sequence[Record],
        context: TaskContext,
        folder: Path,
    ) -> None:
        """Write files into the run's folder, if a `save_` option that it uses is on."""

    def chance(self, data: Any, split: Split) -> Chance | None:
        """What guessing would score, so that a benchmark that is no better gets a warning."""
        return None


def checked_split(split: Any) -> Split:
    """What a task's `splits` listed, or an error that says what is wrong."""
    if not isinstance(split, Split) or not split.items or not split.stored:
        raise KeysieveError("splits must return a list of Split, each with items and stored images")
    for item in split.items:
        if not all(isinstance(getattr(item, name, None), str) for name in ("id", "group")):
            raise KeysieveError("each item needs an `id` and a `group`, both text")
    images = [*split.stored, *split.training]
    if not all(isinstance(photo, Photo) for photo in images) or not all(
        isinstance(view, View) for view in split.queries
    ):
        raise KeysieveError("a Split lists each query as a View, and other images as a Photo")
    queries = {view.photo.key for view in split.queries}
    if leaked := [photo.id for photo in split.training if photo.key in queries]:
        raise KeysieveError(f"{leaked[0]} is a query, so it can't be among the training images")
    return split
