"""The saliency criterion of Wei, Zhang and Zhou."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Context, Features, Needs, Selector, allowance, option, size_of


@dataclass
class Saliency(Selector):
    """Keeps the strongest points of busy grid cells, and one point of each other cell."""

    name: ClassVar[str] = "saliency"
    grid: int = option(5, "Cells along each side.", minimum=1, maximum=100)
    share: float = option(
        0.3, "Share of its points that a busy cell keeps (r).", minimum=0, maximum=1
    )

    def needs(self) -> Needs:
        return Needs(image=True, columns=("response",), descriptors=False)

    def select(self, features: Features, context: Context) -> Array:
        return self.salient_rows(features, context.image())

    def salient_rows(self, features: Features, image: Array) -> Array:
        entropies = cell_entropies(image, self.grid)
        is_busy = entropies > entropies.mean()
        rows = features.strongest_first()
        cells = cell_of(features.xy[rows], size_of(image), self.grid)
        kept = np.zeros(len(rows), bool)
        for cell in np.unique(cells):
            members = np.flatnonzero(cells == cell)
            kept[members[: allowance(float(self.share), len(members)) if is_busy[cell] else 1]] = (
                True
            )
        return rows[kept]


def _edges(length: int, grid: int) -> Array:
    return np.arange(grid + 1) * length // grid


def cell_entropies(image: Array, grid: int) -> Array:
    """The grey-level entropy of each cell in bits, row by row."""
    entropies = []
    for top, bottom in pairwise(_edges(image.shape[0], grid)):
        for left, right in pairwise(_edges(image.shape[1], grid)):
            counts = np.bincount(image[top:bottom, left:right].ravel())
            shares = counts[counts > 0] / counts.sum()
            entropies.append(-np.sum(shares * np.log2(shares)))
    return np.array(entropies)


def cell_of(xy: Array, size: tuple[int, int], grid: int) -> Array:
    """The cell that holds each position's pixel."""
    column, row = (
        np.searchsorted(_edges(length, grid)[1:-1], values + 0.5, side="right")
        for length, values in zip(size, xy.T, strict=True)
    )
    return np.asarray(row * grid + column)
