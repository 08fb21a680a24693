"""What an index holds: models that are frozen when it is built, and an entry for each image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from keysieve.compute.verification import WordPoints
from keysieve.contracts.vocabulary import Words, default_size
from keysieve.core.arrays import Array, Record
from keysieve.core.errors import KeysieveError
from keysieve.images.photos import View
from keysieve.stages.retriever import Retriever
from keysieve.stages.search_index import Ranking, SearchIndex, build_index
from keysieve.stages.selection import Budget, SelectorChain
from keysieve.stages.thinning import KeptPoints
from keysieve.stages.workspace import KnownFeatures, Workspace
from keysieve.storage.cache import Cache

QUERY_POINTS = 1500
FEWEST_WORDS = 8000  # Verification fails where many points of one image share each word.


class Entry(NamedTuple):
    """One indexed image.

    Attributes:
        key: A digest of its content.
        source: Its file, if that is not its name in the index's folder; "" for an array.
        stamp: Its file's size and times, while which stay the same it needn't be read again.
        detected: Its keypoints before thinning.
        is_later: Whether it came after the vocabulary was trained.
    """

    key: str
    source: str | None = None
    stamp: Sequence[int] = ()
    detected: int = 0
    kept: int = 0
    is_later: bool = False
    code: Record = MappingProxyType({})
    points: WordPoints | None = None


@dataclass(frozen=True, eq=False)
class Thinner:
    """How an index thins new photographs.

    Attributes:
        refitted: The places in the chain whose selectors are fitted again on each change.
        trained_on: The number of keypoints that the index was built from.
        identity: Shared by the versions of one index, whose entries are therefore alike.
    """

    chain: SelectorChain
    budget: Budget
    refitted: Sequence[int]
    trained_on: int
    identity: str


@dataclass(frozen=True, eq=False)
class Contents:
    """One version of an index. A change makes another, so searches never see half of one.

    Attributes:
        thinner: None for a file of format 1, which can be searched but not changed.
        arrays: The reducer's models; without a `thinner`, the whole index.
    """

    retriever: Retriever
    thinner: Thinner | None
    arrays: Record
    folder: Path | None
    entries: Mapping[str, Entry]

    @cached_property
    def names(self) -> list[str]:
        return [*self.entries]

    def changeable(self) -> Thinner:
        """The `thinner`, or an error if there is none."""
        if self.thinner is None:
            raise KeysieveError(
                "This index was written in format 1, which doesn't record its selector, so it "
                "can't be changed. Build it once more, with `keysieve index --overwrite`."
            )
        return self.thinner

    def path_of(self, name: str) -> Path | None:
        """Where an image's file was, if it had one."""
        source = self.entries[name].source
        if source is None and self.folder is not None:
            return self.folder / name
        return Path(source) if source else None

    @property
    def is_outgrown(self) -> bool:
        """Whether most points are new to the vocabulary, and call for one twice as large."""
        retriever = self.retriever
        words = {**retriever.encoder.vocabularies, **retriever.reranker.vocabularies}.get(Words())
        if self.thinner is None or words is None:
            return False
        trained = self.thinner.trained_on
        later = sum(entry.detected for entry in self.entries.values() if entry.is_later)
        return later > trained and default_size(trained + later, FEWEST_WORDS) >= 2 * len(words)

    @cached_property
    def _opened(self) -> SearchIndex:
        retriever, arrays, entries = self.retriever, self.arrays, self.entries.values()
        if self.thinner is not None:
            encoder = retriever.workspace.ready(retriever.encoder.plugin)
            arrays = {**arrays, **build_index(encoder, ((e.code, e.points) for e in entries))}
        return retriever.open(arrays, [entry.key for entry in entries])

    def points_of(self, row: int) -> int:
        """How many positions are stored of the image at a place in `names`."""
        return len(table.words(row)) if (table := self._opened.table) else 0

    def workspace_for(self, known: KnownFeatures | None = None) -> Workspace:
        """A workspace that forgets all when it goes, so that queries don't pile up in memory."""
        workspace = self.retriever.workspace
        return replace(workspace, cache=Cache(), known={known.photo: known} if known else {})

    def rank(self, workspace: Workspace, view: View, rows: Array | None, depth: int) -> Ranking:
        """Search with some of a photograph's points, and verify at least the `depth` best."""
        features = workspace.features(view.photo)
        rows = np.arange(len(features)) if rows is None else rows
        if self.thinner is not None and len(rows) > QUERY_POINTS:
            # Small, weak points take most of the time, and thinning has dropped their like.
            cues = [column for column in (features.size, features.response) if column is not None]
            worth = np.prod([column[rows] for column in cues], axis=0)
            rows = np.sort(rows[np.argsort(-worth, kind="stable")[:QUERY_POINTS]]) if cues else rows
        retriever, index = replace(self.retriever, workspace=workspace), self._opened
        reranker = replace(index.reranker, depth=max(depth, index.reranker.depth))
        encoded = retriever.encode(KeptPoints(view, rows), is_query=True)
        return replace(index, reranker=reranker).search(*encoded)
