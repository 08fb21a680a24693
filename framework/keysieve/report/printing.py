"""Charts as files, and the script that draws them in a page. Both come from vl-convert."""

import io
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import vl_convert

from keysieve.core.files import atomically
from keysieve.core.listing import SIGNATURE
from keysieve.report.charts import Chart
from keysieve.report.vega import standalone
from keysieve.storage.cache import kept_for_user

_PNG_SCALE = 3
_EXPOSED = "window.vegaEmbed = vegaEmbed;"


def print_chart(chart: Chart, path: Path) -> None:
    """Write a .pdf or a .png."""
    from PIL import Image, PngImagePlugin

    spec = standalone(chart)
    with atomically(path) as draft:
        if path.suffix == ".pdf":
            draft.write_bytes(vl_convert.vegalite_to_pdf(spec, allowed_base_urls=[]))
            return
        drawn = vl_convert.vegalite_to_png(spec, scale=_PNG_SCALE, allowed_base_urls=[])
        (notes := PngImagePlugin.PngInfo()).add_text("Comment", SIGNATURE)
        Image.open(io.BytesIO(drawn)).save(draft, pnginfo=notes, compress_level=3)


@cache
def chart_script() -> str:
    """Vega and Vega-Lite. Bundling them takes seconds, so it is done once for each user."""
    key, bundle = version("vl-convert-python"), partial(vl_convert.javascript_bundle, _EXPOSED)
    return kept_for_user("vega", key, lambda: bundle().encode()).decode()
