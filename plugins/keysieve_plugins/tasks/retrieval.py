"""Retrieval: rank the thinned database for each query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import ClassVar
from urllib.parse import quote

import numpy as np

from keysieve.api import (
    Array,
    Chance,
    Data,
    Picture,
    Query,
    Record,
    RetrievalData,
    Split,
    Task,
    TaskContext,
    View,
)
from keysieve_plugins.metrics.average_precision import ap_by_chance

_TOP = 100
_SHOWN = 5


@dataclass
class Retrieval(Task):
    """Searches the database for each query, with the run's encoder."""

    name: ClassVar[str] = "retrieval"
    data: ClassVar[type[Data]] = RetrievalData
    is_usual: ClassVar[bool] = True
    primary: ClassVar[str] = "map"
    uses: ClassVar[tuple[str, ...]] = ("encoder", "save_rankings")
    dataset: ClassVar[str] = "views"
    item_noun: ClassVar[str] = "query"
    stage: ClassVar[str] = "search"
    draws_worst: ClassVar[bool] = True

    def predict(self, query: Query, context: TaskContext) -> Record:
        return judged(*context.scored_search(context.data.view(query)), query, context.data)

    def answer(self, query: Query, context: TaskContext) -> Array:
        return context.search(context.data.view(query))

    def chance(self, data: RetrievalData, split: Split) -> Chance:
        """A query always finds itself, so only its other positives tell."""
        guesses = []
        for query in split.items:
            ignored = query.junk | {query.photo.id}
            others = len(data.database) - len(data.rows(ignored))
            guesses.append(ap_by_chance(len((query.positives | query.hard) - ignored), others))
        return Chance("map_without_self", [g[0] for g in guesses], [g[1] for g in guesses])

    def draw(
        self, query: Query, prediction: Record, scores: Mapping[str, float], context: TaskContext
    ) -> Picture:
        results = [context.data.database[row] for row in prediction["top"][:_SHOWN]]
        relevant = [rank in prediction["ranks"] for rank in range(len(results))]
        picture = context.draw_ranking(View(query.photo, query.box), results, relevant)
        score = f"AP {scores['map']:.3f}. " if "map" in scores else ""
        return picture._replace(caption=score + picture.caption)

    def save(
        self,
        queries: Sequence[Query],
        predictions: Sequence[Record],
        context: TaskContext,
        folder: Path,
    ) -> None:
        # Oxford's compute_ap knows images by their bare names, so use those where they are unique.
        ids = [photo.id for photo in context.data.database]
        stems = [PurePosixPath(name).stem for name in ids]
        names = stems if len(set(stems)) == len(stems) else ids
        (folder / "rankings").mkdir(exist_ok=True)
        for query in queries:
            name = "".join(quote(c, safe="") if c in '/\\:%*?"<>|' else c for c in query.id)
            lines = "".join(f"{names[row]}\n" for row in self.answer(query, context))
            (folder / "rankings" / f"{name}.txt").write_text(lines, "utf-8", "surrogateescape")


def judged(ranking: Array, scores: Array, query: Query, data: RetrievalData) -> Record:
    """What metrics need of a ranking, in a size that doesn't grow with the database.

    Ranks start at 0, and count without the junk. "best_right" is the best score of a positive, and
    "best_wrong" that of an image of something else; the query's own image is neither.
    """
    ranking = ranking[~np.isin(ranking, data.rows(query.junk))]
    ranks = np.flatnonzero(np.isin(ranking, data.rows(query.positives | query.hard)))
    own = np.flatnonzero(np.isin(ranking, data.rows([query.photo.id])))
    right, wrong = np.setdiff1d(ranks, own), np.delete(ranking, np.union1d(ranks, own))
    return {
        "best_right": float(scores[ranking[right[0]]]) if len(right) else None,
        "best_wrong": float(scores[wrong[0]]) if len(wrong) else None,
        "top": ranking[:_TOP].astype(np.int32),
        "ranks": ranks,
        "hard_ranks": ranks[np.isin(ranking[ranks], data.rows(query.hard))],
        "own_rank": int(own[0]) if len(own) else None,
    }
