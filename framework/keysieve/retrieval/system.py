"""A fitted retrieval system, which encodes thinned images, indexes them and searches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from keysieve.arrays import Array, Record
from keysieve.contracts.encoders import Encoder
from keysieve.contracts.reducers import Reducer
from keysieve.fingerprints import plugin_key
from keysieve.keys import joined, random_stream
from keysieve.retrieval.engine import Engine, Reranker, build_index, index_sizes, reduce_index
from keysieve.retrieval.verification import WordPoints
from keysieve.runner import Runner
from keysieve.stages.bench import Bench
from keysieve.stages.fitted import Fitted, ImageContext
from keysieve.stages.thinning import Kept
from keysieve.stages.training import Trainer
from keysieve.timing import timed, timed_together


@dataclass(frozen=True, eq=False)
class System:
    """An encoder, a reducer and a re-ranker on one bench."""

    bench: Bench
    encoder: Fitted[Encoder]
    reducer: Reducer
    reranker: Fitted[Reranker]

    @classmethod
    def fit(cls, trainer: Trainer, encoder: Encoder, reducer: Reducer, rerank: int) -> Self:
        """Train what the encoder and the re-ranker need."""
        bench = trainer.evidence.bench
        return cls(bench, trainer.fit(encoder), reducer, trainer.fit(Reranker(rerank)))

    @cached_property
    def key(self) -> str:
        return joined(self.encoder.key, plugin_key(self.reducer), self.reranker.key)

    def encode(self, kept: Kept, *, is_query: bool = False) -> tuple[Record, WordPoints | None]:
        """One image's code, and its points if results are re-ranked."""
        view, rows, weights = kept
        context = ImageContext(
            self.bench, self.encoder, view, self.encoder.state, rows, weights, is_query, "encode"
        )
        features, points = context.features(), None
        if self.reranker.plugin.depth:
            words = ImageContext(self.bench, self.reranker, view, {}, rows)
            points = self.reranker.plugin.points(features, words)
        return self.encoder.plugin.encode(features, context), points

    def index(self, database: Sequence[Kept], evidence: Array, runner: Runner) -> Record:
        """Index the database, with the seconds that each step took.

        A reducer is fitted on the positions `evidence`.
        """
        seconds: list[float] = []
        waiting: list[float] = []

        def encode(kept: Kept) -> tuple[Record, WordPoints | None]:
            encoded, spent = timed(lambda: self.encode(kept), self.bench.kind(self.encoder.key))
            seconds.append(spent)
            return encoded

        def codes() -> Iterator[tuple[Record, WordPoints | None]]:
            """The build pulls the codes, and this thread may be the one that makes them."""
            pending = runner.map("Encoding", encode, database)
            while True:
                encoded, spent = timed(lambda: next(pending, None))
                waiting.append(spent)
                if encoded is None:
                    return
                yield encoded

        index, building = timed(lambda: build_index(self.encoder.plugin, codes()))
        timing = {"encode_seconds": sum(seconds), "index_seconds": building - sum(waiting)}
        if not self.reducer.is_identity:
            with runner.progress(f"Fitting {self.reducer.name}"):
                rng = random_stream(self.bench.seed, "reduce")
                reduce = partial(reduce_index, index, self.reducer, evidence, rng)
                index, timing["reduce_seconds"] = timed_together(reduce)
        return index | timing

    def engine(self, index: Record, image_keys: Sequence[str]) -> Engine:
        """Open an index. Ties fall in the order of the images' digests, which no label affects."""
        tiebreak = np.argsort(image_keys, kind="stable")
        return Engine(index, self.encoder.plugin, self.reducer, self.reranker.plugin, tiebreak)

    def sizes(self, index: Record) -> dict[str, float]:
        """`index_bytes` and `model_bytes`."""
        stages = (self.encoder, self.reranker)
        words = {v.key: v.entry for stage in stages for v in stage.vocabularies.values()}
        return index_sizes(index, [self.encoder.state, *words.values()])
