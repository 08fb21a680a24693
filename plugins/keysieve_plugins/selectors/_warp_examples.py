"""Examples for `learned` from random warps, where the right matches are known without labels."""

from collections.abc import Iterator

import cv2
import numpy as np

from keysieve.api import (
    Array,
    Collection,
    Features,
    Photo,
    Warp,
    fit_within,
    frame,
    inside,
    project,
    random_stream,
    resize,
    size_of,
)
from keysieve_plugins.matchers.exact import Exact
from keysieve_plugins.selectors._cues import matching_cues
from keysieve_plugins.selectors._network import Examples

_SIZE = 640
_MOST_SOURCES = 24
_ACCURACY = 1.5  # Pixels. A match this far off earns a third: a homography needs precise ones.
_POINTS_PER_VIEW = 1500  # A texture with far more points counts no more than other images.


def warp_examples(collection: Collection, warps: int) -> list[Examples]:
    """How often each point of some photographs matches correctly in `warps` changed views."""
    # A mirrored negative has other descriptors, which doubles a small set of photographs.
    sources = [(photo, flip) for flip in (False, True) for photo in collection.photos]
    seed = int(collection.rng.integers(2**31))

    def examples_of(source: tuple[Photo, bool]) -> list[Examples]:
        photo, flip = source
        image = collection.image(photo)
        image = resize(image, fit_within(size_of(image), _SIZE))
        image = np.ascontiguousarray(255 - image[:, ::-1]) if flip else image
        return list(
            _examples_of(image, collection, warps, random_stream(seed, photo.key, str(flip)))
        )

    return [
        e for examples in collection.map(examples_of, sources[:_MOST_SOURCES]) for e in examples
    ]


def _examples_of(
    image: Array, collection: Collection, warps: int, rng: np.random.Generator
) -> Iterator[Examples]:
    size = size_of(image)
    targets = []
    for _ in range(warps):
        warp = Warp.random(size, rng, strength=rng.uniform(0.3, 1.3), size=size)
        targets.append((collection.detect(degraded(warp.apply(image), rng)), warp.homography))
    mild = [Warp.random(size, rng, strength=0.4, size=size) for _ in range(2)]
    for view, homography in [(image, np.eye(3)), *((w.apply(image), w.homography) for w in mild)]:
        if len(features := collection.detect(view)) < 2:
            continue
        back = np.linalg.inv(homography)
        # Points on the edge of a warped picture are not part of the scene.
        is_real = inside(project(features.xy, back), (4, 4, size[0] - 5, size[1] - 5))
        outcomes = [_outcome(features, target, forth @ back, rng) for target, forth in targets]
        visible, correct = np.sum(outcomes, axis=0) * is_real
        weights = visible / warps * min(1, _POINTS_PER_VIEW / len(features))
        seen = visible > 0
        if seen.any():
            yield Examples(
                matching_cues(features)[seen], correct[seen] / visible[seen], weights[seen]
            )


def _outcome(
    features: Features, target: Features, homography: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Which points the target can see, and how well each matches it, from 0 to 1."""
    expected = project(features.xy, homography)
    visible, correct = inside(expected, frame(target.image_size)), np.zeros(len(features))
    rows, partners = Exact().match(features, target, rng).indices.T
    errors = np.linalg.norm(expected[rows] - target.xy[partners], axis=1)
    correct[rows] = np.exp(-((errors / _ACCURACY) ** 2))
    return visible, correct * visible


def degraded(image: Array, rng: np.random.Generator) -> Array:
    """The image out of focus, underexposed, heavily compressed, or as it is."""
    match rng.integers(4):
        case 0:
            return cv2.GaussianBlur(image, (0, 0), rng.uniform(1, 3))
        case 1:
            return np.asarray(image * rng.uniform(0.3, 0.8), np.uint8)
        case 2:
            quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(3, 25))]
            return np.asarray(
                cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_GRAYSCALE)
            )
    return image
