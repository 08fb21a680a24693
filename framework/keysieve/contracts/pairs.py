"""Data that consists of image pairs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from keysieve.contracts.datasets import Data, Split, distinct
from keysieve.core.arrays import Array
from keysieve.core.digests import digest
from keysieve.core.errors import KeysieveError
from keysieve.images.photos import Photo, View


@dataclass(frozen=True, eq=False)
class Pair:
    """Two views of one scene.

    Attributes:
        reference: The stored image, which a selector thins.
        target: The image that it is matched with.
        homography: The true 3x3 map from the reference to the target, or None if there is none.
        group: The sequence or source photograph; intervals treat groups as independent.
    """

    reference: Photo
    target: Photo
    homography: Array | None
    group: str

    @property
    def id(self) -> str:
        """The pair's name in results."""
        return f"{self.reference.id} -> {self.target.id}"


@dataclass(frozen=True, eq=False)
class MatchingData(Data):
    """Image pairs, which are its items. The references are stored and the targets are queries.

    Models learn from the references that are no target.
    """

    pairs: Sequence[Pair]
    synthetic: bool = False
    warnings: Sequence[str] = ()

    def photos(self) -> Sequence[Photo]:
        return distinct([photo for pair in self.pairs for photo in (pair.reference, pair.target)])

    def splits(self, folds: int) -> Sequence[Split]:
        references = distinct([pair.reference for pair in self.pairs])
        targets = distinct([pair.target for pair in self.pairs])
        barred = {photo.key for photo in targets}
        training = [photo for photo in references if photo.key not in barred]
        return [Split(self.pairs, references, [*map(View, targets)], training, "reference images")]

    def check(self) -> None:
        if not self.photos():
            raise KeysieveError("it has no image pair to match.")
        for pair in self.pairs:
            matrix = np.eye(3) if pair.homography is None else np.asarray(pair.homography)
            if matrix.shape != (3, 3) or not np.isfinite(matrix).all() or not np.linalg.det(matrix):
                raise KeysieveError(f"the homography of {pair.id} is not an invertible 3x3 matrix.")

    def without(self, ids: Collection[str]) -> Self:
        gone = set(ids)
        pairs = [pair for pair in self.pairs if not {pair.reference.id, pair.target.id} & gone]
        return replace(self, pairs=pairs)

    def identity(self) -> Sequence[object]:
        pairs = (digest(p.reference.key, p.target.key, p.homography, p.group) for p in self.pairs)
        return [sorted(pairs)]
