"""A drawing as PDF and PNG, through matplotlib."""

import warnings
from pathlib import Path

from keysieve.core.files import atomically
from keysieve.core.listing import SIGNATURE
from keysieve.report.shapes import FONT_SIZE, Drawing

_PIXELS_PER_INCH = 96
_POINTS_PER_PIXEL = 72 / _PIXELS_PER_INCH
_ALIGNMENT = {"start": "left", "middle": "center", "end": "right"}


def print_drawing(drawing: Drawing, stem: Path) -> list[Path]:
    """Write `<stem>.pdf` and `<stem>.png`."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.patches import Polygon

    paths = [stem.with_name(f"{stem.name}.{suffix}") for suffix in ("pdf", "png")]
    # Names are never TeX, and publishers refuse the Type 3 fonts that are matplotlib's default.
    settings = rc_context({"text.usetex": False, "text.parse_math": False, "pdf.fonttype": 42})
    with settings, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((drawing.width / _PIXELS_PER_INCH, drawing.height / _PIXELS_PER_INCH))
        place = figure.dpi_scale_trans

        def inches(x: float, y: float) -> tuple[float, float]:
            return x / _PIXELS_PER_INCH, (drawing.height - y) / _PIXELS_PER_INCH

        for stroke in drawing.strokes:
            figure.add_artist(
                Polygon(
                    [inches(*point) for point in stroke.points],
                    closed=stroke.fill != "none",
                    edgecolor=stroke.color,
                    facecolor=stroke.fill,
                    linewidth=stroke.width * _POINTS_PER_PIXEL,
                    linestyle="--" if stroke.dashed else "-",
                    joinstyle="round",
                    transform=place,
                )
            )
        for text in drawing.texts:
            figure.text(
                *inches(text.x, text.y),
                text.text,
                color=text.color,
                fontsize=FONT_SIZE * _POINTS_PER_PIXEL,
                horizontalalignment=_ALIGNMENT[text.anchor],
                verticalalignment="center",
                rotation=text.angle,
                rotation_mode="anchor",
                transform=place,
            )
        for path in paths:
            with atomically(path) as partial:
                figure.savefig(partial, dpi=240, metadata={"Subject": SIGNATURE})
    return paths
