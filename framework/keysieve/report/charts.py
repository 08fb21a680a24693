"""What a chart shows, apart from how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from keysieve.runs.measures import Measure

# Okabe and Ito's colours first, then Paul Tol's.
COLORS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00"),
    *("#56b4e9", "#332288", "#999933", "#882255", "#44aa99"),
)
GREY = "#9aa1a9"
INK = "#1d2530"


@dataclass
class Point:
    """A value at `x`, which is a number or the index of a category."""

    x: float
    y: float
    name: str = ""


@dataclass
class Series:
    """Points of one colour. `style` picks the colour and marker; None is a grey background."""

    name: str
    points: list[Point]
    style: int | None
    joined: bool = True

    @property
    def color(self) -> str:
        return GREY if self.style is None else COLORS[self.style % len(COLORS)]


@dataclass
class Chart:
    """Lines or bars.

    Attributes:
        x: The metric or option along the first axis.
        y: The metric along the second.
        categories: The names along the first axis, unless it is numeric.
        levels: Named values of y, drawn as dashed lines.
        front: The Pareto front, cheapest first.
    """

    title: str
    x: Measure
    y: Measure
    series: list[Series]
    caption: str = ""
    bars: bool = False
    categories: Sequence[str] = ()
    levels: dict[str, float] = field(default_factory=dict)
    front: Sequence[Point] = ()
