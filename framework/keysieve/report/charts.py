"""What a chart shows, apart from how it is drawn."""

from collections.abc import Sequence
from colorsys import hls_to_rgb
from dataclasses import dataclass, field

from keysieve.runs.measures import Measure

# Mostly Paul Tol's. Blue and orange are left to the pictures, and green and red to the tables.
COLORS = (
    *("#332288", "#cc79a7", "#44aa99", "#999933", "#882255"),
    *("#8c510a", "#aa4499", "#9c8ade", "#00494a", "#d4b483"),
)
GREY, INK = "#9aa1a9", "#1d2530"


class Palette(dict[str, str]):
    """Gives each name a colour of its own, and the same one whenever it is asked again."""

    def __missing__(self, name: str) -> str:
        number = len(self)
        spare = hls_to_rgb(0.618 * number % 1, 0.3 + 0.15 * (number % 3), 0.55)
        made = "#" + "".join(f"{round(255 * part):02x}" for part in spare)
        return self.setdefault(name, COLORS[number] if number < len(COLORS) else made)


@dataclass
class Point:
    """A value at `x`, which is a number or the index of a category."""

    x: float
    y: float
    name: str = ""
    budget: str = ""


@dataclass
class Series:
    """Points of one colour. Those that are not `joined` by a line are drawn faint."""

    name: str
    points: list[Point]
    color: str
    joined: bool = True


@dataclass
class Chart:
    """Lines or bars.

    Attributes:
        x: The metric or option along the first axis.
        y: The metric along the second.
        source: The data that it is of, which an exported figure must say itself.
        categories: The names along the first axis, unless it is numeric.
        levels: Named values of y, drawn as dashed lines.
        front: The Pareto front, cheapest first.
        budgets: The points' budgets, smallest first. Each has a marker of its own.
    """

    title: str
    x: Measure
    y: Measure
    series: list[Series]
    source: str
    caption: str = ""
    bars: bool = False
    categories: Sequence[str] = ()
    levels: dict[str, float] = field(default_factory=dict)
    front: Sequence[Point] = ()
    budgets: Sequence[str] = ()
