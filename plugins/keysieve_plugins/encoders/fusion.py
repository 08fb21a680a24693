"""Late fusion of two encoders."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from keysieve.api import (
    Array,
    Collection,
    Context,
    Encoder,
    Features,
    KeysieveError,
    Needs,
    Record,
    Searcher,
    make_plugin,
    nested,
    option,
    unnested,
)


@dataclass
class Fusion(Encoder):
    """A weighted mean of two encoders' scores, each standardised over the database."""

    name: ClassVar[str] = "fusion"

    first: str = option("rootsift", "Name of the first encoder")
    second: str = option("cnn", "Name of the second encoder")
    first_options: dict[str, Any] = option({}, "Options of the first encoder")
    second_options: dict[str, Any] = option({}, "Options of the second encoder")
    weight: float = option(0.5, "The first encoder's share of the score", minimum=0, maximum=1)

    @cached_property
    def _sides(self) -> dict[str, Encoder]:
        chosen = {
            "first": (self.first, self.first_options),
            "second": (self.second, self.second_options),
        }
        sides: dict[str, Encoder] = {}
        for side, (name, options) in chosen.items():
            encoder: Encoder = make_plugin(Encoder, name, options, f"encoder.{side}_options")
            sides[side] = encoder.for_task("retrieval")
        return sides

    def _counted(self) -> list[Encoder]:
        """The encoders that have a share of the score."""
        shares = self.weight, 1 - self.weight
        return [encoder for encoder, share in zip(self.parts(), shares, strict=True) if share]

    def parts(self) -> Sequence[Encoder]:
        return list(self._sides.values())

    def needs(self) -> Needs:
        return self._sides["first"].needs() | self._sides["second"].needs()

    def uses_keypoints(self) -> bool:
        return any(encoder.uses_keypoints() for encoder in self._counted())

    def uses_weights(self) -> bool:
        return any(encoder.uses_weights() for encoder in self._counted())

    def check(self, sample: Features) -> None:
        for side, encoder in self._sides.items():
            try:
                if encoder.training_photos() is not None:
                    raise KeysieveError("it has training photographs of its own, so can't be fused")
                encoder.check(sample)
            except KeysieveError as error:
                raise KeysieveError(f"encoder.{side}={encoder.name}: {error}") from error

    def fit(self, collection: Collection) -> Record:
        return _joined((side, encoder.fit(collection)) for side, encoder in self._sides.items())

    def encode(self, features: Features, context: Context) -> Record:
        return _joined(
            (side, encoder.encode(features, context.with_state(unnested(side, context.state))))
            for side, encoder in self._sides.items()
        )

    def build(self, codes: Iterable[Record]) -> Record:
        # The codes can be read only once, so those of the second encoder wait in memory.
        def first_codes() -> Iterator[Record]:
            for code in codes:
                waiting.append(unnested("second", code))
                yield unnested("first", code)

        waiting: list[Record] = []
        first, second = self.parts()
        return _joined([("first", first.build(first_codes())), ("second", second.build(waiting))])

    def searcher(self, index: Record) -> Searcher:
        searchers = {side: e.searcher(unnested(side, index)) for side, e in self._sides.items()}

        def scores(code: Record) -> Array:
            first, second = (standardised(s(unnested(side, code))) for side, s in searchers.items())
            return self.weight * first + (1 - self.weight) * second

        return scores


def standardised(scores: Array) -> Array:
    """Scores in standard deviations from their mean; all zero if they are all equal."""
    deviations = scores - scores.mean(dtype=np.float64)
    return np.asarray(deviations / (deviations.std() or 1), np.float32)


def _joined(records: Iterable[tuple[str, Record]]) -> Record:
    return {name: value for side, record in records for name, value in nested(side, record).items()}
