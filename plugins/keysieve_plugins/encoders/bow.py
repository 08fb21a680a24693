"""Bag of words with tf-idf weights (Sivic and Zisserman, 2003)."""

from dataclasses import dataclass
from typing import ClassVar

from keysieve.api import Context, Features, Histogram, Needs, VectorEncoder, Words


@dataclass
class Bow(VectorEncoder):
    """A histogram of each keypoint's nearest word, on a sparse inverted index."""

    name: ClassVar[str] = "bow"
    words: ClassVar[Words] = Words(transform="none")

    def needs(self) -> Needs:
        return Needs(words=(self.words,))

    def uses_weights(self) -> bool:
        return True

    def vector(self, features: Features, context: Context) -> Histogram:
        nearest = context.words(self.words).ids[:, 0]
        return Histogram(nearest, len(context.vocabulary(self.words)), context.weights)
