"""Charts as files, and the script that draws them in a page. Both come from vl-convert."""

import io
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import vl_convert
from platformdirs import user_cache_path

from keysieve.core.arrays import Record
from keysieve.core.files import atomically
from keysieve.core.listing import SIGNATURE
from keysieve.report.charts import Chart
from keysieve.report.vega import standalone
from keysieve.storage.cache import Cache

_PNG_SCALE = 3
_EXPOSED = "window.vegaEmbed = vegaEmbed;"


def print_chart(chart: Chart, path: Path) -> None:
    """Write a .pdf or a .png."""
    from PIL import Image, PngImagePlugin

    spec = standalone(chart)
    with atomically(path) as partial:
        if path.suffix == ".pdf":
            partial.write_bytes(vl_convert.vegalite_to_pdf(spec, allowed_base_urls=[]))
            return
        drawn = vl_convert.vegalite_to_png(spec, scale=_PNG_SCALE, allowed_base_urls=[])
        (notes := PngImagePlugin.PngInfo()).add_text("Comment", SIGNATURE)
        Image.open(io.BytesIO(drawn)).save(partial, pnginfo=notes, compress_level=3)


@cache
def chart_script() -> str:
    """Vega and Vega-Lite. Bundling them takes seconds, so it is done once for each user."""

    def bundle() -> Record:
        return {"text": np.frombuffer(vl_convert.javascript_bundle(_EXPOSED).encode(), np.uint8)}

    with suppress(OSError, RuntimeError):  # There may be no home folder to write in.
        kept = Cache(user_cache_path("keysieve")).get("vega", version("vl-convert-python"), bundle)
        return bytes(kept["text"]).decode()
    return bytes(bundle()["text"]).decode()
