"""Pictures of selections, matches and rankings.

Images are uint8, (H, W, 3) RGB or (H, W) grey; every picture is RGB and at most `MAX_WIDTH` wide.
Positions are (N, 2) x and y in the given image's pixels. Colours are Okabe and Ito's, which stay
apart under the common kinds of colour blindness.
"""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from keysieve.core.arrays import Array
from keysieve.core.errors import KeysieveError
from keysieve.core.files import atomically
from keysieve.core.listing import SIGNATURE
from keysieve.core.texts import printable

SELECTION_LEGEND = "Large blue points are kept; small orange points are dropped."
COMPONENTS_LEGEND = "Points of one component share a colour; isolated points are small and grey."
MATCHES_LEGEND = "Blue lines are correct matches; orange lines are wrong ones."
RANKING_LEGEND = (
    "The query, then its best results: blue with a tick is relevant, "
    "orange with a cross is not, grey is not judged."
)

MAX_WIDTH = 1000
MAX_LINES = 200
"""More matches than this are thinned evenly, so the share of each colour stays true."""

Color = tuple[int, int, int]

_BLUE, _ORANGE, _YELLOW = (0, 114, 178), (230, 159, 0), (240, 228, 66)
_SKY, _GREY, _BLACK, _WHITE = (86, 180, 233), (150, 150, 150), (0, 0, 0), (255, 255, 255)
_COMPONENT_COLORS = (_SKY, _ORANGE, (0, 158, 115), _YELLOW, _BLUE, (213, 94, 0), (204, 121, 167))
_SILVER = (205, 205, 205)
_SIDE = 800
_LETTER_WIDTH, _LINE_HEIGHT, _MOST_LINES = 8, 18, 12
_GAP = 6
_BAR = 18


def draw_selection(image: Array, xy: Array, kept_rows: Array) -> Array:
    """All detected points, with the rows `kept_rows` standing out."""
    canvas, scale = _backdrop(image, _SIDE, _SIDE)
    points = _pixels(xy, scale)
    kept = np.zeros(len(points), bool)
    kept[np.asarray(kept_rows, int)] = True
    radius = _radius(len(points))
    _dots(canvas, points[~kept], (radius + 1) // 2, _ORANGE)
    _dots(canvas, points[kept], radius + 1, _BLACK)
    _dots(canvas, points[kept], radius, _SKY)
    return canvas


def draw_components(image: Array, xy: Array, labels: Array) -> Array:
    """Points coloured by their (N,) component labels; a negative or unshared label is isolated."""
    canvas, scale = _backdrop(image, _SIDE, _SIDE)
    points, labels = _pixels(xy, scale), np.asarray(labels, int)
    _, component, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    linked = (sizes[component] > 1) & (labels >= 0)
    # Colours go round by size, so the largest components never share one.
    rank = np.argsort(np.argsort(-sizes, kind="stable"))[component]
    radius = _radius(len(points))
    _dots(canvas, points[~linked], radius // 2, _SILVER)
    _dots(canvas, points[linked], radius + 1, _BLACK)
    for turn, color in enumerate(_COMPONENT_COLORS):
        _dots(canvas, points[linked & (rank % len(_COMPONENT_COLORS) == turn)], radius, color)
    return canvas


def draw_matches(
    reference_image: Array,
    target_image: Array,
    reference_xy: Array,
    target_xy: Array,
    correct: Array,
) -> Array:
    """Two images side by side, with a line for each of M matches; `correct` is (M,) bool."""
    half = (MAX_WIDTH - _GAP) // 2
    left, left_scale = _backdrop(reference_image, half, half)
    right, right_scale = _backdrop(target_image, half, half)
    canvas = _side_by_side([left, right])
    starts = _pixels(reference_xy, left_scale)
    ends = _pixels(target_xy, right_scale) + np.array([left.shape[1] + _GAP, 0])
    wrong_first = np.argsort(correct, kind="stable")
    shown = np.linspace(0, len(correct) - 1, min(len(correct), MAX_LINES)).round().astype(int)
    for row in wrong_first[shown]:
        color = _SKY if correct[row] else _ORANGE
        cv2.line(canvas, starts[row].tolist(), ends[row].tolist(), color, 1, cv2.LINE_AA)
        _dots(canvas, np.stack([starts[row], ends[row]]), 2, color)
    return canvas


def draw_ranking(
    query_image: Array,
    box: Sequence[float] | Array | None,
    result_images: Sequence[Array],
    relevant: Sequence[bool | None],
) -> Array:
    """One strip: the query with its box (left, top, right, bottom), then its results in order."""
    side = max(min((MAX_WIDTH + _GAP) // (len(result_images) + 1) - _GAP, 240), 1)
    query, scale = _fit(query_image, side, side)
    if box is not None:
        first, second = _pixels(np.reshape(box, (2, 2)), scale).tolist()
        cv2.rectangle(query, first, second, _YELLOW, 2)
    tiles = [_tile(query, side, "query", _BLACK)]
    for rank, (image, judged) in enumerate(zip(result_images, relevant, strict=True), 1):
        color = _GREY if judged is None else _BLUE if judged else _ORANGE
        tile = _tile(_fit(image, side, side)[0], side, str(rank), color)
        if judged is not None:
            strokes = (
                [[(0, 5), (4, 9), (11, 0)]] if judged else [[(1, 0), (10, 9)], [(1, 9), (10, 0)]]
            )
            mark = np.add(strokes, (side - 18, side + 4)).astype(np.int32)
            cv2.polylines(tile, list(mark), False, _WHITE, 2, cv2.LINE_AA)
        tiles.append(tile)
    strip = _side_by_side(tiles)
    return strip if strip.shape[1] <= MAX_WIDTH else _fit(strip, MAX_WIDTH, MAX_WIDTH)[0]


def save_picture(path: Path, image: Array) -> None:
    """Write an RGB picture as JPEG or PNG, by the suffix of `path`."""
    suffix = path.suffix.lower()
    if suffix not in (".jpg", ".jpeg", ".png"):
        raise KeysieveError(f"{path}: a picture's name must end in .jpg or .png.")
    from PIL import Image, PngImagePlugin

    note = PngImagePlugin.PngInfo()
    note.add_text("Comment", SIGNATURE)
    with atomically(path) as partial:
        Image.fromarray(image).save(partial, quality=82, comment=SIGNATURE, pnginfo=note)


def _fit(image: Array, width: int, height: int) -> tuple[Array, Array]:
    """An RGB copy that just fits in `width` by `height`, and its scale along x and y."""
    old = np.array(image.shape[1::-1])
    new = np.maximum(np.round(old * min(width / old[0], height / old[1])), 1).astype(int)
    method = cv2.INTER_AREA if new[0] < old[0] else cv2.INTER_LINEAR
    fitted = cv2.resize(image, new.tolist(), interpolation=method)
    return cv2.cvtColor(fitted, cv2.COLOR_GRAY2RGB) if fitted.ndim == 2 else fitted, new / old


def _backdrop(image: Array, width: int, height: int) -> tuple[Array, Array]:
    """As `_fit`, but dim and grey, so that only the marks have colour."""
    fitted, scale = _fit(image, width, height)
    grey = cv2.convertScaleAbs(cv2.cvtColor(fitted, cv2.COLOR_RGB2GRAY), alpha=0.6, beta=20)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), scale


def _pixels(xy: Array, scale: Array) -> Array:
    return np.asarray(np.round((np.reshape(xy, (-1, 2)) + 0.5) * scale - 0.5), np.int32)


def _radius(count: int) -> int:
    """The fewer the points, the larger their dots."""
    return 5 if count < 1200 else 4 if count < 3000 else 3 if count < 8000 else 2


def _dots(canvas: Array, points: Array, radius: int, color: Color) -> None:
    """Stamp a disc on every point at once, which costs the same for any number of them."""
    x, y = points[((points >= 0) & (points < canvas.shape[1::-1])).all(axis=1)].T
    centres, disc = np.zeros(canvas.shape[:2], np.uint8), np.zeros((2 * radius + 1,) * 2, np.uint8)
    centres[y, x] = 1
    cv2.circle(disc, (radius, radius), radius, (1,), cv2.FILLED)
    paint = cv2.merge([np.full_like(centres, value) for value in color])
    cv2.copyTo(paint, cv2.dilate(centres, disc), canvas)


def _tile(image: Array, side: int, label: str, color: Color) -> Array:
    """`image` centred in a square, above a coloured bar that holds `label`."""
    tile = np.full((side + _BAR, side, 3), 238, np.uint8)
    height, width = image.shape[:2]
    top, left = (side - height) // 2, (side - width) // 2
    tile[top : top + height, left : left + width] = image
    tile[side:] = color
    cv2.putText(tile, label, (5, side + 13), cv2.FONT_HERSHEY_SIMPLEX, 0.45, _WHITE, 1, cv2.LINE_AA)
    return tile


def _side_by_side(images: Sequence[Array]) -> Array:
    height = max(len(image) for image in images)
    padded = [
        np.pad(image, ((0, height - len(image)), (0, _GAP), (0, 0)), constant_values=255)
        for image in images
    ]
    return np.ascontiguousarray(np.hstack(padded)[:, :-_GAP])


def captioned(image: Array, text: str) -> Array:
    """The picture with text below it, for where it is shown on its own."""
    lines = textwrap.wrap(printable(text), max(image.shape[1] // _LETTER_WIDTH, 1))[:_MOST_LINES]
    strip = np.full((_LINE_HEIGHT * len(lines) + 8, *image.shape[1:]), 255, np.uint8)
    for number, each in enumerate(lines, 1):
        place = 4, _LINE_HEIGHT * number
        cv2.putText(strip, each, place, cv2.FONT_HERSHEY_SIMPLEX, 0.45, _BLACK, 1, cv2.LINE_AA)
    return np.vstack([image, strip])
