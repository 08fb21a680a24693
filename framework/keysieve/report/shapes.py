"""A drawing as plain shapes, so that the page's SVG and the exported PDF and PNG are one figure.

Units are CSS pixels, with y pointing down.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from unicodedata import east_asian_width

from keysieve.report.charts import INK

XY = tuple[float, float]

FONT_SIZE = 12


@dataclass
class Stroke:
    """An open line, or with `fill` a closed shape; `tip` shows under the pointer."""

    points: Sequence[XY]
    color: str = "none"
    width: float = 1
    fill: str = "none"
    dashed: bool = False
    tip: str = ""


@dataclass
class Text:
    """Text whose `anchor` ("start", "middle" or "end") is at x, and whose middle is at y."""

    x: float
    y: float
    text: str
    anchor: str = "middle"
    angle: float = 0
    color: str = INK


@dataclass
class Drawing:
    width: float
    height: float
    strokes: list[Stroke] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)


def text_width(text: str) -> float:
    """A generous guess, as the reader's font is unknown."""
    return FONT_SIZE * sum(1 if east_asian_width(char) in "WF" else 0.58 for char in text)


def shortened(text: str, most: int) -> str:
    """One printable line of at most `most` characters; the middle goes first."""
    text = "".join(char if char.isprintable() else " " for char in text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def marker(x: float, y: float, style: int | None) -> list[XY]:
    """Markers differ in shape as well as colour."""
    kinds = (12, 4.4, 0), (4, 5.4, 45), (3, 6, -90), (4, 5.6, 0), (3, 6, 90), (5, 5, -90)
    corners, radius, turn = (8, 3, 0) if style is None else kinds[style % len(kinds)]
    angles = (math.radians(turn + 360 * corner / corners) for corner in range(corners))
    return [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles]


def rectangle(left: float, top: float, right: float, bottom: float) -> list[XY]:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]
