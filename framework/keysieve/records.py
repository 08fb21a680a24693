"""Writes a run's folder, whole or not at all."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from keysieve import drawing
from keysieve.comparison import Comparison
from keysieve.errors import ImageError
from keysieve.files import atomically
from keysieve.geometry import size_of
from keysieve.results import CONFIG_FILE, RESULT_FILE, Result, flatten
from keysieve.stages.bench import Bench
from keysieve.tasks.base import Picture

_PICTURE_SIZE = 800
_UNREMARKABLE = ("none", "exact")


def new_id() -> str:
    """An id that sorts by time and is unique among concurrent jobs."""
    return f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def new_result(config: Mapping[str, Any], sweep: str = "", run_id: str = "") -> Result:
    """A record of a run that starts now."""
    started = datetime.now().astimezone().isoformat(timespec="milliseconds")
    return Result(run_id or new_id(), readable_name(config), started, dict(config), sweep=sweep)


def readable_name(config: Mapping[str, Any], changed: Sequence[str] = ()) -> str:
    """The name given, or one such as "oxford sift graph 0.25 rootsift gamma=10"."""
    options = flatten(config)
    if options.get("name"):
        return str(options["name"])
    chain = "+".join(str(options[s]) for s in ("selector", "then", "last") if options.get(s))
    words = [options.get("dataset"), options.get("detector"), chain, options.get("budget")]
    words += [options.get(slot) for slot in ("matcher", "encoder", "reducer")]
    words += [f"{name.removeprefix('selector.')}={options[name]}" for name in changed]
    return " ".join(str(word) for word in words if word is not None and word not in _UNREMARKABLE)


@contextmanager
def writing(result: Result, output: Path) -> Iterator[Path]:
    """Yield a folder for the run's files; it appears, with result.json, once the block ends."""
    result.folder = output / "runs" / result.id
    with atomically(result.folder) as folder:
        folder.mkdir()
        yield folder
        text = yaml.safe_dump(result.config, sort_keys=False, allow_unicode=True)
        (folder / CONFIG_FILE).write_text(text, "utf-8")
        (folder / RESULT_FILE).write_text(result.to_json(), "utf-8")


def _selection_pictures(fold: Comparison, bench: Bench, count: int) -> Iterator[Picture]:
    stored = fold.thinning.kept[: len(fold.trial.stored)]
    for position in np.unique(np.linspace(0, len(stored), count, endpoint=False).astype(int)):
        view, rows, _ = stored[position]
        image = bench.preview(view.photo, _PICTURE_SIZE)
        xy = bench.features(view.photo).resized(size_of(image)).xy
        rows = np.arange(len(xy)) if rows is None else rows
        caption = f"{len(rows):,} of {len(xy):,} points are kept. {drawing.SELECTION_LEGEND}"
        yield Picture("selection", view.photo.id, caption, drawing.draw_selection(image, xy, rows))
        ranked = fold.sieve.ranked(bench, view)
        if ranked["components"] is not None:
            drawn = drawing.draw_components(
                image, xy[ranked["component_rows"]], ranked["components"]
            )
            yield Picture("components", view.photo.id, drawing.COMPONENTS_LEGEND, drawn)


def write_pictures(
    result: Result, fold: Comparison, bench: Bench, count: int, folder: Path
) -> None:
    """Draw up to `count` pictures of each kind into `folder`, and list them in the result."""
    try:
        pictures = [
            *_selection_pictures(fold, bench, count),
            *fold.trial.pictures(fold.kept, fold.outcome, count),
        ]
    except ImageError as error:  # Stored features can be scored without readable images.
        result.warnings.append(f"No pictures were drawn: {error}")
        return
    for number, picture in enumerate(pictures):
        file = f"pictures/{number:02}-{picture.kind}.jpg"
        (folder / "pictures").mkdir(exist_ok=True)
        drawing.save_picture(folder / file, picture.image)
        about = {"kind": picture.kind, "title": picture.title, "caption": picture.caption}
        result.pictures.append({"file": file, **about})
