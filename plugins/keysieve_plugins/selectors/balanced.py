"""Strong points, spread over the image: what a camera's pose needs."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Context, Features, Needs, Selector, option

SPREAD = 0.05
_MOST_PLACED = 8192  # Each costs a pass over all points.


@dataclass
class Balanced(Selector):
    """Takes the point with the highest response over its crowding, again and again."""

    name: ClassVar[str] = "balanced"
    ranks_only: ClassVar[bool] = True
    spread: float = option(
        SPREAD,
        "How far a point crowds others, as a share of the longer side.",
        minimum=0,
        maximum=1,
    )

    def needs(self) -> Needs:
        return Needs(columns=("response",), descriptors=False)

    def select(self, features: Features, context: Context) -> Array:
        return balance(features, features.column("response"), self.spread, context.limit)


def balance(
    features: Features,
    strengths: Array,
    spread: float,
    limit: int | None,
    first: Array | None = None,
) -> Array:
    """All rows, best first, after the rows `first`. Past `limit`, the order is rough.

    Each point that is taken adds 1 / (1 + (d / s)^2)^2 to the crowding of a point at distance d,
    and 3 more on its own spot, where a second point would add no match.
    """
    from keysieve_plugins.selectors._crowding import least_crowded_first

    strengths = np.asarray(strengths, np.float64) - min(strengths.min(), 0)
    strengths = strengths / (strengths.max() or 1) + 1e-9
    first = np.empty(0, np.intp) if first is None else first
    order = np.concatenate([first, np.delete(np.arange(len(features)), first)])
    x, y = np.ascontiguousarray(features.xy[order].T)
    reach = max(spread * max(features.image_size), 1e-3)
    placed = min(len(x), _MOST_PLACED, len(x) if limit is None else limit)
    strengths = strengths[order].astype(np.float32)
    return order[least_crowded_first(x, y, strengths, reach, len(first), placed)]
