"""Searches an index with one query, and decides which of the nearest images are matches."""

import os
from math import sqrt
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from keysieve.apply.detection import ImageFeatures, adopt, working_photo
from keysieve.apply.fitting import PathLike
from keysieve.apply.index.contents import QUERY_POINTS, Contents
from keysieve.core.arrays import Array
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features
from keysieve.core.geometry import Box, inside
from keysieve.images.photos import Photo, View
from keysieve.stages.workspace import Workspace

Query: TypeAlias = PathLike | Array | Features


class Hit(NamedTuple):
    """An indexed image that a search found.

    Attributes:
        image: Its name, which for a folder's photograph is its path in the folder.
        score: Its inliers, plus the encoder's similarity as a fraction. Hits are in this order.
        inliers: The query's points that agree with it in geometry, or 0 if they are under six.
            None if the index holds no positions.
    """

    image: str
    score: float
    inliers: int | None


def fewest_inliers(points: int) -> float:
    """What makes a match, where the image with fewer points has this many.

    Windows and the like match between unrelated buildings, the more so the more points there are.
    """
    return 4.5 + sqrt(points) / 3


def check_request(top: int, box: Box | None) -> None:
    """Refuse a number of hits or a box that makes no sense."""
    if not isinstance(top, int | np.integer) or top < 1:
        raise KeysieveError(f"top={top} must be a whole number of at least 1.")
    if box is not None and not (len(box) == 4 and box[0] < box[2] and box[1] < box[3]):
        raise KeysieveError("A box is LEFT TOP RIGHT BOTTOM, not a width and a height.")


def hits_for(
    contents: Contents,
    query: Query,
    top: int,
    box: Box | None,
    *,
    nearest: bool,
) -> list[Hit]:
    """What `Index.search` gives."""
    check_request(top, box)
    workspace, photo, xy = _detected(contents, query)
    rows = np.arange(len(xy)) if box is None else np.flatnonzero(inside(xy, box))
    is_blank = not len(rows) and contents.retriever.encoder.plugin.uses_keypoints()
    if is_blank and len(xy):
        raise KeysieveError(f"The box in {photo.id} has no keypoints, so nothing to search for.")
    if is_blank or not contents.entries:
        return []
    order, scores, inliers = contents.rank(workspace, View(photo, box), rows, top)
    names = contents.names
    if not contents.retriever.reranker.plugin.depth:
        return [Hit(names[row], float(scores[row]), None) for row in order[:top]]

    def is_match(row: int) -> bool:
        points = min(len(rows), contents.points_of(row), QUERY_POINTS)
        return bool(inliers[row] >= fewest_inliers(points))

    found = order if nearest else [*filter(is_match, order[inliers[order] > 0])]
    return [Hit(names[row], float(scores[row]), int(inliers[row])) for row in found[:top]]


def _detected(contents: Contents, query: Query) -> tuple[Workspace, Photo, Array]:
    """A workspace that has the query's features, and their positions in its own pixels."""
    workspace = contents.workspace_for()
    if isinstance(query, str | os.PathLike):
        photo = Photo(os.fspath(query), Path(query).expanduser())
    elif not isinstance(query, Features):
        photo = working_photo(query, 0)
    else:
        if not (isinstance(query, ImageFeatures) and query.detector == workspace.detector):
            query = adopt(query, None, workspace.detector)
        known = query.known()
        return contents.workspace_for(known), known.photo, query.xy
    return workspace, photo, workspace.original_features(photo).xy
