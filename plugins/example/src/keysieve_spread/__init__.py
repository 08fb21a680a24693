"""A selector for keysieve."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Context, Features, Needs, Selector, hookimpl, option


@dataclass
class SpreadSelector(Selector):
    """Takes the strongest point of each cell of a grid, then the second of each, and so on."""

    name: ClassVar[str] = "spread"
    ranks_only: ClassVar[bool] = True
    cells: int = option(8, "Cells along each side of the image.", minimum=1)

    def needs(self) -> Needs:
        return Needs(columns=("response",))

    def select(self, features: Features, context: Context) -> Array:
        rows = features.strongest_first()
        x, y = (features.xy[rows] / features.image_size * self.cells).astype(int).T
        return rows[np.argsort(place_in_cell(y * self.cells + x), kind="stable")]


def place_in_cell(cells: Array) -> Array:
    """For each point, how many points before it share its cell."""
    order = np.argsort(cells, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order])
    return places


@hookimpl
def keysieve_selectors() -> list[type[Selector]]:
    return [SpreadSelector]
