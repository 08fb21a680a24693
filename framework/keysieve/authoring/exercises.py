"""Runs a plugin of each kind on ordinary and awkward inputs, through the framework's own stages.

An exercise yields named cases. Each case is a function that gives the plugin's output as a list
of values, or raises if that output breaks the contract.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from keysieve.arrays import Array
from keysieve.authoring.rig import Rig, unchanged
from keysieve.cache import Entry
from keysieve.contracts.datasets import Dataset
from keysieve.contracts.detectors import Detector, StoredDetector
from keysieve.contracts.encoders import Encoder
from keysieve.contracts.matchers import Matcher
from keysieve.contracts.reducers import Matrix, Reducer
from keysieve.contracts.selectors import Selector
from keysieve.errors import KeysieveError
from keysieve.geometry import inside, size_of
from keysieve.photos import Photo
from keysieve.registry import make_plugin
from keysieve.retrieval.system import System
from keysieve.retrieval.vectors import unit_rows
from keysieve.stages.fitted import View
from keysieve.stages.saved import descriptor_type
from keysieve.stages.selection import Sieve
from keysieve.stages.thinning import Kept
from keysieve.tasks import data as datasets
from keysieve.tasks.matching import checked_matches

Cases: TypeAlias = Iterator[tuple[str, Callable[[], list[Any]]]]


def _rng() -> np.random.Generator:
    return np.random.default_rng(0)


def selector_cases(selector: Selector, rig: Rig) -> Cases:
    """The collection that it is fitted on has images with no keypoint and with one."""
    selector = rig.accepted(selector.for_task(rig.task))
    sieve = Sieve([rig.trainer().fit(selector)])

    def select(photo: Photo) -> list[Any]:
        ranked = sieve.ranked(rig.fresh_bench(), View(photo))
        return [ranked["rows"], ranked["weights"], ranked["components"]]

    for label, photo in rig.cases.items():
        yield label, partial(select, photo)


def detector_cases(detector: Detector, rig: Rig) -> Cases:
    if isinstance(detector, StoredDetector):
        raise KeysieveError("it reads stored features, so only a run on their images can check it")
    kinds: list[str] = []

    def detect(image: Array) -> list[Any]:
        with unchanged([image]):
            features = detector.detect(image).checked()
        width, height = size_of(image)
        if features.image_size != (width, height):
            raise KeysieveError(f"image_size must be {width, height}, not {features.image_size}")
        if not inside(features.xy, (-1, -1, width, height)).all():
            raise KeysieveError("it gives positions outside the image; they must be (x, y)")
        kinds.append(f"{descriptor_type(features)} with {', '.join(features.columns())}")
        if kinds[-1] != kinds[0]:
            raise KeysieveError(f"it gives {kinds[-1]} here, and {kinds[0]} elsewhere")
        return list(features.columns().values())

    image = rig.cases["many keypoints"].load(color=detector.color)
    yield "a photograph", partial(detect, image[: len(image) // 2].copy())
    yield "a blank image", partial(detect, np.full_like(image, 128))
    yield "an image of one pixel", partial(detect, image[:1, :1].copy())


def matcher_cases(matcher: Matcher, rig: Rig) -> Cases:
    def match(first: Photo, second: Photo) -> list[Any]:
        reference, target = rig.bench.features(first), rig.bench.features(second)
        return [checked_matches(matcher.match(reference, target, _rng()), reference, target)]

    for first, reference in rig.cases.items():
        for second, target in rig.cases.items():
            yield f"{first} against {second}", partial(match, reference, target)


def encoder_cases(encoder: Encoder, rig: Rig) -> Cases:
    """The database and the queries each have images with no keypoint and with one."""
    encoder = rig.accepted(encoder.for_task("retrieval"))
    system = System.fit(rig.trainer(), encoder, make_plugin(Reducer, "none"), 0)
    database = [Kept(View(photo), None) for photo in rig.photos]
    index = Entry.of(system.index(database, np.arange(len(database)), rig.runner))
    engine = system.engine(index, [photo.key for photo in rig.photos])

    def search(photo: Photo) -> list[Any]:
        fresh = replace(system, bench=rig.fresh_bench())
        return [engine.search(*fresh.encode(Kept(View(photo), None), is_query=True))[1]]

    for label, photo in rig.cases.items():
        yield f"a query with {label}", partial(search, photo)


def reducer_cases(reducer: Reducer, rig: Rig) -> Cases:
    """The second vector is all zero, like that of an image without keypoints."""
    from scipy.sparse import csr_array

    def reduce(vectors: Matrix) -> list[Any]:
        with unchanged([vectors if isinstance(vectors, np.ndarray) else vectors.data]):
            state = Entry.of(reducer.fit(vectors, _rng()))
            rows = reducer.transform(vectors, state)
            alone = [reducer.transform(vectors[[row]], state) for row in (0, 1)]
        if not isinstance(rows, np.ndarray) or rows.ndim != 2 or len(rows) != vectors.shape[0]:
            raise KeysieveError("transform must give a dense array with one row for each vector")
        if not np.isfinite(rows).all():
            raise KeysieveError("transform gives NaN or infinite values, perhaps for a zero vector")
        if not np.allclose(np.concatenate(alone), rows[:2], atol=1e-3 * np.abs(rows).max()):
            raise KeysieveError("a vector alone, as a query is, reduces otherwise than in a batch")
        return [rows]

    counts = _rng().poisson(0.3, (40, 300)).astype(np.float32)
    counts[1] = 0
    yield "dense vectors", partial(reduce, unit_rows(counts))
    if not reducer.is_identity:
        yield "sparse vectors", partial(reduce, csr_array(unit_rows(counts)))


def dataset_cases(dataset: Dataset, rig: Rig) -> Cases:
    def load() -> list[Any]:
        data = dataset.load(0)
        datasets.check_data(data, dataset.name)
        photos = datasets.photos_of(data)
        for photo in photos[:3]:
            photo.load()
        return [[photo.id for photo in photos], datasets.fingerprint(data, ())]

    yield "its images and ground truth", load


EXERCISES: dict[str, Callable[[Any, Rig], Cases]] = {
    "dataset": dataset_cases,
    "detector": detector_cases,
    "selector": selector_cases,
    "matcher": matcher_cases,
    "encoder": encoder_cases,
    "reducer": reducer_cases,
}
