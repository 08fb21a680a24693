"""From an image to its best features in one call, which describes only those."""

from dataclasses import replace
from typing import Any

import numpy as np

from keysieve.apply.detection import ImageFeatures, detect, detector_from, traced, working_photo
from keysieve.apply.selection import Selectors, plan_for, selected
from keysieve.contracts.detectors import (
    Detector,
    TwoStepDetector,
    checked_keypoints,
    with_descriptors,
)
from keysieve.contracts.plugin import blaming
from keysieve.core.arrays import Array, described
from keysieve.core.errors import KeysieveError
from keysieve.core.geometry import size_of
from keysieve.core.settings import DEFAULT_MAX_SIZE
from keysieve.stages.selection import Budget, selects_bare
from keysieve.stages.workspace import Workspace


def extract(
    image: Array,
    budget: Budget = 512,
    *,
    mask: Array | None = None,
    selector: Selectors = "balanced",
    detector: str | Detector = "fast_sift",
    max_size: int = DEFAULT_MAX_SIZE,
    device: str = "auto",
    **options: Any,
) -> ImageFeatures:
    """The best features of an image, best first: `select` after `detect`, but faster.

    Args:
        image: uint8 in OpenCV's layout: (H, W) grey, (H, W, 3) BGR, or BGRA (alpha is ignored).
        budget: The most to keep: a count, or a share of the points within the mask.
        mask: (H, W), and not zero where keypoints may lie.
        selector: As for `select`. One that needs descriptors has all points described.
        detector: A name from `keysieve plugins detectors`, or a `Detector`.
        max_size: Detect in a copy of at most this many pixels on the longer side; 0 for no limit.
        device: Where a detector or selector with a model puts it, such as "cpu" or "cuda".
        options: The named detector's options, such as `threshold=0.02`.
    """
    plan, plugin = plan_for(selector, budget, None, {}), detector_from(detector, options)
    if not (isinstance(plugin, TwoStepDetector) and selects_bare(plan.selectors)):
        found = detect(image, plugin, max_size=max_size, device=device)
        rows = _rows_within(found, mask)
        kept = selected(found.take(rows), plan)
        return replace(kept, indices=rows[kept.indices])

    photo, ready = working_photo(image, max_size), Workspace(plugin, device=device).ready(plugin)
    with blaming(plugin):
        prepared = ready.prepare(photo.load(color=plugin.color))
        located = checked_keypoints(prepared.locate())
    found = traced(located, photo=photo, detector=plugin, max_size=max_size, device=device)
    found = found.resized(size_of(image))
    rows = _rows_within(found, mask)
    kept = selected(found.take(rows), plan)
    rows = rows[kept.indices]
    with blaming(plugin):
        descriptors = with_descriptors(located.take(rows), prepared).descriptors
    return replace(kept, descriptors=descriptors, indices=rows)


def _rows_within(features: ImageFeatures, mask: Array | None) -> Array:
    if mask is None:
        return np.arange(len(features))
    width, height = features.image_size
    if not isinstance(mask, np.ndarray) or mask.shape != (height, width):
        raise KeysieveError(
            f"The mask must be an array of the image's shape, {height, width}; this is "
            f"{described(mask)}."
        )
    x, y = np.rint(features.xy).clip(0, (width - 1, height - 1)).astype(np.intp).T
    return np.flatnonzero(mask[y, x])
