"""The aggregated selective match kernel, binarised (Tolias, Avrithis and Jégou, 2013)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import (
    Array,
    Collection,
    Context,
    Encoder,
    Features,
    Needs,
    Record,
    Searcher,
    Words,
    as_floats,
    option,
)
from keysieve_plugins.encoders._aggregation import residuals

_WORDS = Words()


@dataclass
class Asmk(Encoder):
    """An inverted file in which each of an image's words carries a binary signature."""

    name: ClassVar[str] = "asmk"

    bits: int = option(128, "Length of a signature", choices=(64, 128, 256))
    query_words: int = option(5, "Nearest words that each query keypoint joins", minimum=1)
    alpha: float = option(3.0, "Power that the signatures' similarity is raised to", minimum=0)
    threshold: float = option(
        0.0, "Similarities, from -1 to 1, count only above this", minimum=-1, maximum=0.99
    )
    idf: bool = option(False, "Weight each word by its squared inverse document frequency")

    def needs(self) -> Needs:
        return Needs(words=(_WORDS,))

    def fit(self, collection: Collection) -> Record:
        metric = collection.features(collection.photos[0]).metric
        length = as_floats(collection.vocabulary(_WORDS).centres[:1], metric).shape[1]
        side = max(length, self.bits)
        rotation = np.linalg.qr(collection.rng.standard_normal((side, side)))[0]
        return {"rotation": rotation[:length, : self.bits].astype(np.float32)}

    def encode(self, features: Features, context: Context) -> Record:
        vocabulary = context.vocabulary(_WORDS)
        ids = context.words(Words(self.query_words) if context.is_query else _WORDS).ids
        words, positions = np.unique(ids, return_inverse=True)
        sums = residuals(features, vocabulary, positions.reshape(ids.shape), words)
        signatures = np.packbits(sums @ context.state["rotation"] > 0, axis=1).view(np.uint64)
        return {"words": words, "signatures": signatures, "length": len(vocabulary)}

    def build(self, codes: Iterable[Record]) -> Record:
        from keysieve_plugins.encoders._kernels import invert

        word_bytes, signature_bytes, ends, length = bytearray(), bytearray(), [0], 0
        for code in codes:
            word_bytes += code["words"].astype(np.int32).tobytes()
            signature_bytes += code["signatures"].tobytes()
            ends.append(len(word_bytes) // 4)
            length = code["length"]
        words, count = np.frombuffer(word_bytes, np.int32), len(ends) - 1
        signatures = np.frombuffer(signature_bytes, np.uint64).reshape(-1, self.bits // 64)

        images_with = np.bincount(words, minlength=length)
        starts = np.concatenate([[0], np.cumsum(images_with)])
        images, filed = np.empty(len(words), np.int32), np.empty_like(signatures)
        invert(words, signatures, np.array(ends[1:], np.int64), starts, images, filed)

        weights = np.ones(length, np.float32)
        if self.idf:
            weights[:] = np.log(count / np.maximum(images_with, 1)) ** 2 * (images_with > 0)
        scales = [_scale(weights[own]) for own in np.split(words, ends[1:-1])]
        return {
            "images": images,
            "signatures": filed,
            "scales": np.array(scales, np.float32),
            "model.starts": starts,
            "model.weights": weights,
        }

    def searcher(self, index: Record) -> Searcher:
        from keysieve_plugins.encoders._kernels import add_matches

        similarity = selectivity(self.bits, self.alpha, self.threshold)
        postings = index["model.starts"], index["images"], index["signatures"]

        def scores(code: Record) -> Array:
            words, totals = code["words"], np.zeros(len(index["scales"]), np.float32)
            weights = index["model.weights"][words]
            add_matches(words, code["signatures"], weights, similarity, *postings, totals)
            return np.asarray(totals * index["scales"] * _scale(weights))

        return scores


def selectivity(bits: int, alpha: float, threshold: float) -> Array:
    """What two signatures are worth, for each number of differing bits from 0 to `bits`."""
    cosines = np.linspace(1, -1, bits + 1, dtype=np.float32)
    return np.asarray(np.sign(cosines) * np.abs(cosines) ** alpha * (cosines > threshold))


def _scale(weights: Array) -> float:
    """The factor that gives an image whose words have these weights a score of 1 with itself."""
    return float((weights.sum() or 1) ** -0.5)
