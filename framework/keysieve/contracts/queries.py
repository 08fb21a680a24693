"""Data that consists of a database and queries against it."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from keysieve.contracts.datasets import Data, Split, distinct
from keysieve.contracts.labels import find_copies, refuse_stray_box
from keysieve.core.arrays import Array
from keysieve.core.digests import digest
from keysieve.core.errors import KeysieveError
from keysieve.core.geometry import Box
from keysieve.images.photos import Photo, View


@dataclass(frozen=True, eq=False)
class Query:
    """A search, with the ids of the database images that answer it.

    Attributes:
        group: The landmark or object; intervals treat groups as independent.
        positives: The images that answer it.
        junk: Images that count neither way. A query left out of its own ranking lists itself.
        hard: In the Revisited protocol, the positives that are hard; the rest are easy.
        box: The part of the photograph that is searched for; None for all of it.
    """

    id: str
    photo: Photo
    group: str
    positives: frozenset[str]
    junk: frozenset[str] = frozenset()
    hard: frozenset[str] = frozenset()
    box: Box | None = None


@dataclass(frozen=True, eq=False)
class RetrievalData(Data):
    """A database, which is stored, and queries, which are its items.

    Models learn from the database less the queries. If over half of the database is queries,
    they are dealt out in turn into folds, so that each fold leaves other views to learn from.

    Attributes:
        protocol: "revisited" adds the easy, medium and hard mAP; "ukbench" adds the N-S score.
        crop_queries: Cut a query's box out before detection, rather than filter its keypoints.
        published: Images whose labels a published protocol fixes. Copies among them are scored
            as it says, with a warning, where others would stop the run or be left out.
    """

    database: Sequence[Photo]
    queries: Sequence[Query]
    protocol: Literal["oxford", "revisited", "ukbench"] = "oxford"
    crop_queries: bool = False
    synthetic: bool = False
    warnings: Sequence[str] = ()
    published: frozenset[str] = frozenset()

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {photo.id: row for row, photo in enumerate(self.database)}

    def rows(self, ids: Iterable[str]) -> Array:
        """The places in the database of those of these images that it has, in rising order."""
        return np.array(sorted(self._row_of[name] for name in ids if name in self._row_of), np.intp)

    def view(self, query: Query) -> View:
        """The keypoints that a query searches with."""
        if self.crop_queries:
            return View(query.photo.cropped(query.box))
        return View(query.photo, query.box)

    def photos(self) -> Sequence[Photo]:
        return distinct([*self.database, *(query.photo for query in self.queries)])

    def splits(self, folds: int) -> Sequence[Split]:
        keys = {query.photo.key for query in self.queries}
        is_mostly_queries = 2 * sum(p.key in keys for p in self.database) > len(self.database)
        count = min(folds, len(self.queries)) if is_mostly_queries else 1
        return [self._split(self.queries[start::count]) for start in range(count)]

    def _split(self, queries: Sequence[Query]) -> Split:
        unseen = {query.photo.key: query.photo.id for query in queries}
        training = [photo for photo in self.database if photo.key not in unseen]
        views, name = [*map(self.view, queries)], "database images that are not queries"
        return Split(queries, self.database, views, training, name, unseen)

    def check(self) -> None:
        self.photos()
        for named in (self.database, self.queries):
            counts = Counter(each.id for each in named)
            if repeated := [name for name, count in counts.items() if count > 1]:
                raise KeysieveError(f"it uses the id '{repeated[0]}' more than once.")
        if not any((query.positives | query.hard) - query.junk for query in self.queries):
            raise KeysieveError("it has no query with a positive image in the database.")
        for query in self.queries:
            if absent := sorted(n for n in query.positives | query.hard if n not in self._row_of):
                raise KeysieveError(
                    f"query {query.id} names {absent[0]}, which the database lacks."
                )

    def verified(self) -> Self:
        for query in self.queries:
            refuse_stray_box(query)
        copies, warnings = find_copies(self)
        return replace(
            self.without(copies) if copies else self, warnings=[*self.warnings, *warnings]
        )

    def labelled(self) -> Collection[str]:
        return {n for q in self.queries for n in (q.photo.id, *q.positives, *q.hard, *q.junk)}

    def without(self, ids: Collection[str]) -> Self:
        gone = frozenset(ids)
        queries = [
            replace(query, positives=query.positives - gone, hard=query.hard - gone)
            for query in self.queries
            if query.photo.id not in gone
        ]
        database = [photo for photo in self.database if photo.id not in gone]
        return replace(self, database=database, queries=queries)

    def identity(self) -> Sequence[object]:
        keys = {photo.id: photo.key for photo in self.database}

        def identified(query: Query) -> str:
            lists = (query.positives, query.hard, query.junk)
            truth = [sorted(keys.get(name, "") for name in ids) for ids in lists]
            return digest(query.photo.key, query.box, query.group, truth)

        queries = sorted(map(identified, self.queries))
        return sorted(keys.values()), queries, (self.protocol, self.crop_queries)
