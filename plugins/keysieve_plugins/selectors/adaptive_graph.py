"""The graph selector with gamma chosen for each image, which its paper leaves as future work."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Context, option
from keysieve_plugins.selectors.graph import (
    WordGraph,
)


@dataclass
class AdaptiveGraph(WordGraph):
    """The graph selector, with each image's gamma set by the sizes of its own components."""

    name: ClassVar[str] = "adaptive_graph"
    tail: float = option(
        0.01,
        "Components are dropped from a size that this share of them would reach by chance.",
        minimum=1e-12,
        maximum=1,
    )
    n: int = option(3, "An isolated point stays if it shares more words with another.", minimum=0)

    def limits(self, components: Array, context: Context) -> tuple[int, int]:
        return chance_limit(np.bincount(components), self.tail), self.n


def chance_limit(sizes: Array, tail: float) -> int:
    """The size past which a component is more likely a repeated pattern than a run of luck.

    Sizes from two up are taken to follow a power law, fitted by maximum likelihood (Clauset,
    Shalizi and Newman, 2009). A busier image has a heavier tail, and so a larger gamma.
    """
    linked = sizes[sizes >= 2]
    if not len(linked):
        return 2
    exponent = len(linked) / np.log(linked / 1.5).sum()
    return max(2, int(min(1.5 * tail ** (-1 / exponent), linked.max())))
