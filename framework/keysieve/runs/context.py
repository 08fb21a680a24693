"""What tasks and metrics are handed: the kept features of a split, and ways to use them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from keysieve.compute.threads import parallel_map
from keysieve.compute.timing import not_timed, timed_apart
from keysieve.contracts.matchers import Matcher
from keysieve.contracts.tasks import Item, MatchedPoints, Picture, Value
from keysieve.core.arrays import Array, Record
from keysieve.core.digests import random_stream
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features
from keysieve.core.geometry import rescale_points, size_of
from keysieve.images import drawing
from keysieve.images.photos import Photo, View
from keysieve.stages.matching import matched, matching_work
from keysieve.stages.retriever import Retriever
from keysieve.stages.search_index import SearchIndex
from keysieve.stages.thinning import KeptPoints, kept_features
from keysieve.stages.workspace import Workspace

Place: TypeAlias = tuple[bool, str, str, str]
"""Whether a view is stored, and what tells it from the others."""

_PAIR_SIZE, _THUMBNAIL_SIZE = 640, 256


def place_of(view: View, *, is_stored: bool) -> Place:
    return is_stored, view.photo.id, view.photo.key, repr(view.box)


@dataclass(frozen=True, eq=False)
class SplitContext:
    """The `TaskContext` of one repeat.

    Attributes:
        kept: What is kept of each view of the split. `places` says where each view is in it.
        stream: Tells this repeat's random numbers from all others.
        is_timed: Whether the matcher must really run, rather than be answered from the cache.
        step_seconds: What each block inside `timing` took.
        read: The stored images whose features this context has handed out.
        match_seconds: What each of its calls of the matcher took, whenever that was.
    """

    workspace: Workspace
    data: Any
    kept: Sequence[KeptPoints]
    places: Mapping[Place, int]
    matcher: Matcher | None = None
    searcher: tuple[Retriever, SearchIndex] | None = None
    stream: str = ""
    repeat: int = 0
    is_timed: bool = False
    state: Record = field(default_factory=dict)
    step_seconds: list[tuple[str, float]] = field(default_factory=list, init=False)
    read: set[int] = field(default_factory=set, init=False)
    match_seconds: list[float] = field(default_factory=list, init=False)

    def _points(self, image: Photo | View, *, is_stored: bool) -> KeptPoints:
        """An image can be both stored and a query. If it is only one, it serves as either."""
        view = image if isinstance(image, View) else View(image)
        for role in (is_stored, not is_stored):
            if (position := self.places.get(place_of(view, is_stored=role))) is not None:
                self.read.update([position] if role else ())
                return self.kept[position]
        raise KeysieveError(f"{view.photo.id} is neither stored nor a query in the task's split")

    def stored(self, photo: Photo) -> Features:
        return kept_features(self.workspace, self._points(photo, is_stored=True))

    def query(self, view: Photo | View) -> Features:
        return kept_features(self.workspace, self._points(view, is_stored=False))

    def match(self, reference: Photo, target: Photo, rows: Array | None = None) -> MatchedPoints:
        if self.matcher is None:
            raise KeysieveError('it calls context.match, so it needs uses = ("matcher",)')
        both = self._points(reference, is_stored=True), self._points(target, is_stored=False)
        if rows is not None:
            view, kept, _ = both[0]
            both = KeptPoints(view, rows if kept is None else kept[rows]), both[1]
        found: Record
        if self.is_timed:
            found = matching_work(self.workspace, self.matcher, *both, self.repeat)()
        else:
            with not_timed():  # The matcher has a time of its own.
                found = entry = matched(self.workspace, self.matcher, *both, self.repeat)
            self.match_seconds.append(entry.seconds)
        source, matches = (
            self._positions(kept)[each] for kept, each in zip(both, found["indices"].T, strict=True)
        )
        indices = found["indices"]
        if rows is not None:
            indices = np.column_stack([rows[indices[:, 0]], indices[:, 1]])
        return MatchedPoints(indices, found["confidences"], source, matches)

    def map(self, function: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
        return self.workspace.runner.map("Preparing", function, items)

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        with timed_apart(lambda seconds: self.step_seconds.append((step, seconds))):
            yield

    def _positions(self, kept: KeptPoints) -> Array:
        xy = self.workspace.original_features(kept.view.photo).xy
        return xy if kept.rows is None else xy[kept.rows]

    def search(self, query: Photo | View) -> Array:
        return self.scored_search(query)[0]

    def scored_search(self, query: Photo | View) -> tuple[Array, Array]:
        if self.searcher is None:
            raise KeysieveError('it calls context.search, so it needs uses = ("encoder",)')
        retriever, index = self.searcher
        points = self._points(query, is_stored=False)
        order, scores, _ = index.search(*retriever.encode(points, is_query=True))
        return order, scores

    def rng(self, *photos: Photo) -> np.random.Generator:
        keys = [photo.key for photo in photos]
        return random_stream(self.workspace.seed, *keys, f"{self.stream} {self.repeat}")

    def _preview(self, photo: Photo, size: int, xy: Any) -> tuple[Array, Array]:
        """A small copy of an image, and where positions of the original lie in it."""
        image, original = self.workspace.preview(photo, size), self.workspace.detected(photo)
        points = np.reshape(xy, (-1, 2))
        return image, rescale_points(points, original["original_size"], size_of(image))

    def draw_matches(
        self, reference: Photo, target: Photo, reference_xy: Array, target_xy: Array, correct: Array
    ) -> Picture:
        left, starts = self._preview(reference, _PAIR_SIZE, reference_xy)
        right, ends = self._preview(target, _PAIR_SIZE, target_xy)
        counts = f"{np.sum(correct)} of {len(correct)} matches are correct."
        image = drawing.draw_matches(left, right, starts, ends, correct)
        return Picture("matches", f"{counts} {drawing.MATCHES_LEGEND}", image)

    def draw_ranking(
        self, query: View, results: Sequence[Photo], relevant: Sequence[bool]
    ) -> Picture:
        image, box = self._preview(query.photo, _THUMBNAIL_SIZE, query.box or ())
        tiles = [
            *parallel_map(lambda photo: self.workspace.preview(photo, _THUMBNAIL_SIZE), results)
        ]
        strip = drawing.draw_ranking(image, box if len(box) else None, tiles, relevant)
        return Picture("ranking", drawing.RANKING_LEGEND, strip)
