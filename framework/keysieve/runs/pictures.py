"""The pictures that are kept with a run: what was selected, and what the task made of it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from keysieve.contracts.plugin import blaming
from keysieve.contracts.tasks import Picture
from keysieve.core.errors import ImageError, KeysieveError
from keysieve.core.geometry import size_of
from keysieve.images import drawing
from keysieve.runs.results import Result
from keysieve.runs.summary import Fold

_SIZE = 800


def write_pictures(result: Result, folds: Sequence[Fold], count: int, folder: Path) -> None:
    """Draw up to `count` pictures of each kind into `folder`, and list them in the result."""
    try:
        pictures = [*_selections(folds[0], count), *_predictions(result, folds, count)]
    except ImageError as error:  # Stored features can be scored without readable images.
        result.warnings.append(f"No pictures were drawn: {error}")
        return
    for number, (title, (kind, caption, image)) in enumerate(pictures):
        file = f"pictures/{number:02}-{re.sub(r'[^a-z0-9]+', '-', kind.lower())[:40]}.jpg"
        drawing.save_picture(folder / file, drawing.captioned(image, f"{title}: {caption}"))
        about = {"kind": kind, "title": title, "caption": caption}
        result.pictures.append({"file": file, **about, "aspect": "{}/{}".format(*size_of(image))})


def _selections(fold: Fold, count: int) -> Iterator[tuple[str, Picture]]:
    workspace, stored = (
        fold.predictions.predictor.workspace,
        fold.predictions.predictor.split.stored,
    )
    for position in np.unique(np.linspace(0, len(stored), count, endpoint=False).astype(int)):
        view, rows, _ = fold.predictions.thinning.kept[position]
        image = workspace.preview(view.photo, _SIZE)
        xy = workspace.features(view.photo).resized(size_of(image)).xy
        rows = np.arange(len(xy)) if rows is None else rows
        caption = f"{len(rows):,} of {len(xy):,} points are kept. {drawing.SELECTION_LEGEND}"
        yield view.photo.id, Picture("selection", caption, drawing.draw_selection(image, xy, rows))
        ranked = fold.chain.ranked(workspace, view)
        if (labels := ranked["components"]) is not None:
            drawn = drawing.draw_components(image, xy[ranked["component_rows"]], labels)
            yield view.photo.id, Picture("components", drawing.COMPONENTS_LEGEND, drawn)


def _predictions(
    result: Result, folds: Sequence[Fold], count: int
) -> Iterator[tuple[str, Picture]]:
    sign, predictor = result.measure(result.primary).sign, folds[0].predictions.predictor
    worst_first = sorted(
        (sign * scores[result.primary], number, position)
        for number, fold in enumerate(folds)
        for position, scores in enumerate(fold.scores.items)
        if result.primary in scores
    )
    last = min(count, len(worst_first)) if predictor.task.draws_worst else len(worst_first)
    for place in np.unique(np.linspace(0, last - 1, count).round().astype(int)):
        _, number, position = worst_first[place]
        predictions, scores = folds[number].predictions, folds[number].scores.items[position]
        item, task = predictions.predictor.split.items[position], predictor.task
        context = predictions.predictor.context(predictions.thinning)
        with blaming(task, item.id):
            picture = task.draw(item, predictions.items[position][-1], scores, context)
            if picture is None:
                continue
            if not isinstance(picture, Picture) or np.asarray(picture.image).dtype != np.uint8:
                raise KeysieveError("draw must return None, or a Picture with a uint8 image")
        yield item.id, picture
