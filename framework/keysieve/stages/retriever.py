"""A fitted encoder and reducer, which encode thinned images, index them and search."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from keysieve.compute.timing import timed, timed_together
from keysieve.compute.verification import WordPoints
from keysieve.contracts.encoders import Encoder, VectorEncoder
from keysieve.contracts.plugin import blaming
from keysieve.contracts.reducers import Reducer
from keysieve.core.arrays import Array, Record, described
from keysieve.core.digests import joined, random_stream
from keysieve.core.errors import KeysieveError
from keysieve.images.photos import View
from keysieve.stages.fitted import Fitted, ImageContext
from keysieve.stages.search_index import (
    Reranker,
    SearchIndex,
    build_index,
    index_sizes,
    reduce_index,
)
from keysieve.stages.selector_plan import SelectorPlan
from keysieve.stages.thinning import KeptPoints
from keysieve.stages.training import Trainer, prepare
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import CacheEntry
from keysieve.storage.fingerprints import plugin_key


def check_retrieval(
    selection: SelectorPlan, encoder: Encoder, reducer: Reducer, rerank: int
) -> None:
    """Refuse steps that don't fit together."""
    label = f"encoder={encoder.name}"
    if not reducer.is_identity and not isinstance(encoder, VectorEncoder):
        raise KeysieveError(
            f"reducer={reducer.name} needs one vector per image, which {label} does "
            "not give. Use reducer=none, or an encoder such as rootsift or vlad."
        )
    if not encoder.uses_keypoints() and (selection.thins or rerank):
        raise KeysieveError(
            f"{label}, as it is set, ignores keypoints, so a selector, a budget or rerank "
            "would have no effect. Use selector=all and rerank=0, or let the encoder use keypoints "
            "(for cnn: encoder.pool=keypoints)."
        )
    if not encoder.uses_weights():
        selection.refuse_weights(label)


@dataclass(frozen=True, eq=False)
class Retriever:
    """An encoder, a reducer and a re-ranker on one workspace."""

    workspace: Workspace
    encoder: Fitted[Encoder]
    reducer: Reducer
    reranker: Fitted[Reranker]

    @classmethod
    def fit(cls, trainer: Trainer, encoder: Encoder, reducer: Reducer, rerank: int) -> Self:
        """Train what the encoder and the re-ranker need."""
        workspace = trainer.images.workspace
        return cls(workspace, trainer.fit(encoder), reducer, trainer.fit(Reranker(rerank)))

    @cached_property
    def key(self) -> str:
        return joined(self.encoder.key, plugin_key(self.reducer), self.reranker.key)

    @cached_property
    def vocabularies(self) -> dict[str, CacheEntry]:
        """The words of the encoder and the re-ranker, by their keys."""
        stages = (self.encoder, self.reranker)
        return {v.key: v.entry for stage in stages for v in stage.vocabularies.values()}

    def prepare(self, views: Sequence[View]) -> float:
        """Compute the words and model outputs that encoding needs; gives their seconds."""
        needs = [prepare(stage, self.workspace, views) for stage in (self.encoder, self.reranker)]
        return sum((needs[0] | needs[1]).values())

    def encode(
        self, kept: KeptPoints, *, is_query: bool = False
    ) -> tuple[Record, WordPoints | None]:
        """One image's code, and its points if results are re-ranked."""
        view, rows, weights = kept
        context = ImageContext(
            self.workspace,
            self.encoder,
            view,
            self.encoder.state,
            rows,
            weights,
            is_query,
            "encode",
        )
        features = context.features()
        with blaming(self.encoder.plugin, view.photo.id):
            code = self.workspace.ready(self.encoder.plugin).encode(features, context)
            if not isinstance(code, Mapping):
                raise KeysieveError(f"encode must return a dict, not {described(code)}")
        if not self.reranker.plugin.depth:
            return code, None
        return code, self.reranker.plugin.points(features, replace(context, fitted=self.reranker))

    def index(self, database: Sequence[KeptPoints], training_rows: Array) -> Record:
        """Index the database, with the seconds that each step took.

        A reducer is fitted on the images at `training_rows`.
        """
        runner, ready = self.workspace.runner, self.workspace.ready
        seconds: list[float] = []
        waiting: list[float] = []

        def encode(kept: KeptPoints) -> tuple[Record, WordPoints | None]:
            encoded, spent = timed(lambda: self.encode(kept), self.workspace.kind(self.encoder.key))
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

        index, building = timed(lambda: build_index(ready(self.encoder.plugin), codes()))
        timing = {"encode_seconds": sum(seconds), "index_seconds": building - sum(waiting)}
        if not self.reducer.is_identity:
            with runner.progress(f"Fitting {self.reducer.name}"):
                rng = random_stream(self.workspace.seed, "reduce")
                reduce = partial(reduce_index, index, ready(self.reducer), training_rows, rng)
                index, timing["reduce_seconds"] = timed_together(reduce)
        return index | timing

    def open(self, index: Record, image_keys: Sequence[str]) -> SearchIndex:
        """Open an index. Ties fall in the order of the images' digests, which no label affects."""
        tiebreak = np.argsort(image_keys, kind="stable")
        encoder, reducer = (
            self.workspace.ready(self.encoder.plugin),
            self.workspace.ready(self.reducer),
        )
        return SearchIndex.open(index, encoder, reducer, self.reranker.plugin, tiebreak)

    def sizes(self, index: Record) -> dict[str, float]:
        """`index_bytes` and `model_bytes`."""
        return index_sizes(index, [self.encoder.state, *self.vocabularies.values()])
