"""The HTML page. Every value passes through Jinja's escaping, and none is part of a script."""

import base64
import json
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from keysieve.report import gallery, tables
from keysieve.report.printing import chart_script
from keysieve.report.sections import FORMATS, Section
from keysieve.report.vega import specification
from keysieve.runs.measures import count
from keysieve.runs.results import Result


def render(sections: Sequence[Section], failed: Sequence[Result], damaged: Sequence[str]) -> str:
    """The whole page, which refers to nothing outside itself."""
    environment = Environment(
        loader=PackageLoader("keysieve.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["table"] = lambda view: isinstance(view, tables.Table)
    environment.filters["data_uri"] = _data_uri
    environment.filters["specification"] = lambda chart: json.dumps(specification(chart))
    environment.globals.update(
        formats=FORMATS,
        chart_script=chart_script,
        count=count,
        headings=gallery.HEADINGS,
    )
    share = gallery.PAGE_BYTES // max(len(sections), 1)
    galleries = [gallery.gallery(each.benchmark, each.answer.entry, share) for each in sections]
    template = environment.get_template("page.html")
    return template.render(sections=sections, galleries=galleries, failed=failed, damaged=damaged)


def encode(text: str) -> bytes:
    """UTF-8, even for a file name that is not."""
    return text.encode(errors="backslashreplace")


def _data_uri(content: bytes | str, media_type: str) -> str:
    data = encode(content) if isinstance(content, str) else content
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
