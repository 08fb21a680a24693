"""The runs' pictures, as many as a page can carry."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from keysieve.report.answer import best_per_budget
from keysieve.report.benchmarks import Benchmark
from keysieve.report.entries import Entry
from keysieve.runs.results import Result

PAGE_BYTES = 8_000_000
"""The most that the pictures of one page may weigh together."""

HEADINGS = {
    "selection": "Kept and dropped keypoints",
    "components": "Graph components",
    "matches": "Correct and wrong matches",
    "model": "Models from above",
    "ranking": "Top results, worst queries first",
}
_TYPES = {".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".png": "image/png"}
_MOST_RUNS = 8


@dataclass
class Picture:
    title: str
    caption: str
    media_type: str
    content: bytes
    aspect: str


@dataclass
class Gallery:
    """Pictures by kind and then by run, and the number of entries whose pictures are left out."""

    kinds: dict[str, dict[str, list[Picture]]] = field(default_factory=dict)
    left_out: int = 0


def gallery(benchmark: Benchmark, chosen: Entry, most_bytes: int) -> Gallery:
    """Pictures of the recommended entry, then of each selector's best, then of the rest."""
    thinned_first = sorted(benchmark.entries, key=lambda entry: entry.keeps_all)
    # At the recommended budget where possible, so that the pictures compare like with like.
    alike = sorted(thinned_first, key=lambda e: e.shown("budget") != chosen.shown("budget"))
    per_selector = {entry.selector: entry for entry in reversed(alike)}.values()
    leaders = [entry for entry in thinned_first if entry in per_selector]
    kinds: dict[str, dict[str, list[Picture]]] = defaultdict(dict)
    left_out = 0
    for entry in dict.fromkeys([chosen, *leaders, *best_per_budget(benchmark), *thinned_first]):
        run, shown = entry.runs[0], False
        for kind in dict.fromkeys(picture["kind"] for picture in run.pictures):
            # Each kind is shown at least once, whatever it weighs.
            if kinds[kind] and (most_bytes <= 0 or len(kinds[kind]) >= _MOST_RUNS):
                continue
            read = [_read(run, picture) for picture in run.pictures if picture["kind"] == kind]
            if pictures := [picture for picture in read if picture]:
                kinds[kind][benchmark.label(entry)] = pictures
                most_bytes -= sum(len(picture.content) for picture in pictures)
                shown = True
        left_out += bool(run.pictures) and not shown
    order = dict.fromkeys([*HEADINGS, *kinds])
    return Gallery({kind: kinds[kind] for kind in order if kinds[kind]}, left_out)


def _read(run: Result, picture: Mapping[str, str]) -> Picture | None:
    path = (run.folder / picture["file"]).resolve()
    media_type = _TYPES.get(path.suffix.lower())
    # Pages get shared, so a run from elsewhere must not pull the reader's own files into one.
    if not (media_type and path.is_relative_to(run.folder.resolve()) and path.is_file()):
        return None
    title, caption, aspect = (picture.get(name, "") for name in ("title", "caption", "aspect"))
    return Picture(title, caption, media_type, path.read_bytes(), aspect)
