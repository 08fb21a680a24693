"""Retrieval: index the thinned database, rank it for each query, and score the rankings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import quote

import numpy as np

from keysieve import drawing
from keysieve.arrays import Array, Record
from keysieve.contracts.datasets import Query, RetrievalData
from keysieve.contracts.encoders import Encoder
from keysieve.contracts.reducers import Reducer
from keysieve.geometry import rescale_points, size_of
from keysieve.keys import digest, joined
from keysieve.metrics.retrieval import ap_by_chance, score_ranking
from keysieve.retrieval.system import System
from keysieve.runner import Runner
from keysieve.stages.bench import Bench, cropped
from keysieve.stages.fitted import View
from keysieve.stages.thinning import Kept, kept_key
from keysieve.stages.training import Trainer, prepare
from keysieve.tasks.base import Chance, Outcome, Picture, Trial

THUMBNAIL_SIZE = 256
_SHOWN_RESULTS = 5


def query_view(query: Query, data: RetrievalData) -> View:
    """The keypoints that a query searches with."""
    return (
        View(cropped(query.photo, query.box)) if data.crop_queries else View(query.photo, query.box)
    )


def query_folds(data: RetrievalData, folds: int) -> list[Sequence[Query]]:
    """One fold, unless most images are queries and too few would be left to learn from.

    Queries are dealt out in turn, so each fold leaves other views of an object as evidence.
    """
    queries = {query.photo.key for query in data.queries}
    if 2 * sum(photo.key in queries for photo in data.database) <= len(data.database):
        return [data.queries]
    return [data.queries[start::folds] for start in range(min(folds, len(data.queries)))]


class RetrievalTrial(Trial):
    """Some queries against the whole database. Their images train nothing."""

    primary = "map"
    evidence_description = "database images that are not queries"

    def __init__(
        self,
        data: RetrievalData,
        queries: Sequence[Query],
        bench: Bench,
        runner: Runner,
        parts: tuple[Encoder, Reducer, int],
        *,
        keep_rankings: bool,
    ) -> None:
        self._data, self._queries, self._bench, self._runner = data, queries, bench, runner
        self._parts, self._keep_rankings = parts, keep_rankings
        self.stored = [View(photo) for photo in data.database]
        self.probes = [query_view(query, data) for query in queries]
        self.labels = [(query.id, query.group) for query in queries]
        self._keys = [photo.key for photo in data.database]
        self.unseen = {query.photo.key: query.photo.id for query in queries}
        allowed = sorted((k, row) for row, k in enumerate(self._keys) if k not in self.unseen)
        self._evidence_rows = np.array([row for _, row in allowed], np.intp)
        self.evidence = [data.database[row] for _, row in allowed]
        self._row_of = {photo.id: row for row, photo in enumerate(data.database)}

    def _rows(self, ids: Iterable[str]) -> Array:
        return np.array(sorted(self._row_of[name] for name in ids if name in self._row_of), np.intp)

    def fit(self, trainer: Trainer) -> dict[str, float]:
        system = self._system = System.fit(trainer, *self._parts)
        needs: dict[str, float] = {}
        for stage in (system.encoder, system.reranker):
            needs |= prepare(stage, self._bench, self._runner, self.stored)
            prepare(stage, self._bench, self._runner, self.probes)
        self._index_key = digest(system.key, self._evidence_rows, self._bench.seed)
        self._truth = [
            {
                "positives": self._rows(query.positives | query.hard),
                "junk": self._rows(query.junk),
                "hard": self._rows(query.hard),
                "itself": self._rows([query.photo.id]),
            }
            for query in self._queries
        ]
        self.key = digest(self._index_key, self._truth, self._data.protocol)
        words = {
            v.key: v for s in (system.encoder, system.reranker) for v in s.vocabularies.values()
        }
        self._vocabulary_keys = set(words)
        training = sum(vocabulary.entry.seconds for vocabulary in words.values())
        return {"vocabulary": training + system.encoder.state.seconds, "words": sum(needs.values())}

    def chance(self) -> Chance:
        """A query always finds itself, so only its other positives tell."""
        guesses = []
        for truth in self._truth:
            ignored = {*truth["junk"].tolist(), *truth["itself"].tolist()}
            positives = set(truth["positives"].tolist()) - ignored
            guesses.append(ap_by_chance(len(positives), len(self.stored) - len(ignored)))
        return Chance("map_without_self", [g[0] for g in guesses], [g[1] for g in guesses])

    def vocabulary_keys(self) -> set[str]:
        return self._vocabulary_keys

    def _index(self, kept: Sequence[Kept], *, store: bool) -> Record:
        database = kept[: len(self.stored)]

        def build() -> Record:
            return self._system.index(database, self._evidence_rows, self._runner)

        key = joined(self._index_key, kept_key(self._bench, database))
        if store:
            return self._bench.cache.get_shared("index", key, build)
        return self._bench.cache.find("index", key) or build()

    def _ranker(self, kept: Sequence[Kept], index: Record) -> Callable[[int], Array]:
        engine, queries = self._system.engine(index, self._keys), kept[len(self.stored) :]
        return lambda item: engine.search(*self._system.encode(queries[item], is_query=True))[0]

    def answerer(self, kept: Sequence[Kept]) -> Callable[[int], object]:
        return self._ranker(kept, self._index(kept, store=True))

    def score(self, kept: Sequence[Kept], *, again: bool) -> Outcome:
        index = self._index(kept, store=again)
        rank = self._ranker(kept, index)

        def score_item(item: int) -> tuple[dict[str, float], Array]:
            ranking, truth = rank(item), self._truth[item]
            scores = score_ranking(ranking, **truth, protocol=self._data.protocol)
            depth = None if self._keep_rankings else _SHOWN_RESULTS + len(truth["junk"])
            return scores, ranking[:depth].astype(np.int32)

        results = list(self._runner.map("Searching", score_item, range(len(self._queries))))
        stages = ("encode", "index", "reduce")
        seconds = {name: index[f"{name}_seconds"] for name in stages if f"{name}_seconds" in index}
        items, rankings = map(list, zip(*results, strict=True))
        return Outcome(items, [], self._system.sizes(index), seconds, rankings)

    def write_rankings(self, outcome: Outcome, folder: Path) -> None:
        # Oxford's compute_ap knows images by their bare names, so use those where they are unique.
        ids = [photo.id for photo in self._data.database]
        stems = [PurePosixPath(name).stem for name in ids]
        names = stems if len(set(stems)) == len(stems) else ids
        folder.mkdir(exist_ok=True)
        for query, ranking in zip(self._queries, outcome.details, strict=True):
            name = "".join(quote(c, safe="") if c in '/\\:%*?"<>|' else c for c in query.id)
            lines = "".join(f"{names[row]}\n" for row in ranking)
            (folder / f"{name}.txt").write_text(lines, "utf-8", "surrogateescape")

    def pictures(self, kept: Sequence[Kept], outcome: Outcome, count: int) -> Iterator[Picture]:
        scored = [(item["map"], n) for n, item in enumerate(outcome.items) if "map" in item]
        for score, item in sorted(scored)[:count]:
            query, truth, ranking = self._queries[item], self._truth[item], outcome.details[item]
            top = ranking[~np.isin(ranking, truth["junk"])][:_SHOWN_RESULTS]
            image, box = self._bench.preview(query.photo, THUMBNAIL_SIZE), None
            if query.box is not None:
                size = self._bench.detected(query.photo)["original_size"]
                ends = rescale_points(np.reshape(query.box, (2, 2)), size, size_of(image))
                box = tuple(ends.ravel().tolist())
            results = [self._bench.preview(self._data.database[r], THUMBNAIL_SIZE) for r in top]
            relevant = np.isin(top, truth["positives"]).tolist()
            strip = drawing.draw_ranking(image, box, results, relevant)
            yield Picture("ranking", query.id, f"AP {score:.3f}. {drawing.RANKING_LEGEND}", strip)
