"""Runs a plugin of each kind on ordinary and awkward inputs, through the framework's own stages.

An exercise yields named cases. Each case is a function that gives the plugin's output as a list
of values, or raises if that output breaks the contract.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from keysieve.authoring.samples import Samples, unchanged
from keysieve.compute.cosine_index import unit_rows
from keysieve.contracts.datasets import Dataset, checked_data
from keysieve.contracts.detectors import (
    Detector,
    StoredDetector,
    TwoStepDetector,
    checked_features,
    with_descriptors,
)
from keysieve.contracts.encoders import Encoder
from keysieve.contracts.matchers import Matcher
from keysieve.contracts.queries import RetrievalData
from keysieve.contracts.reducers import Reducer
from keysieve.contracts.registry import make_plugin, usual_task
from keysieve.contracts.selectors import Selector
from keysieve.core.arrays import Array, Matrix, checked_record
from keysieve.core.errors import KeysieveError
from keysieve.core.geometry import inside, size_of
from keysieve.images.photos import Photo, View
from keysieve.stages.matching import matching_work
from keysieve.stages.retriever import Retriever
from keysieve.stages.saved import descriptor_type
from keysieve.stages.selection import SelectorChain
from keysieve.stages.thinning import KeptPoints
from keysieve.stages.workspace import KnownFeatures
from keysieve.storage.cache import CacheEntry

Cases: TypeAlias = Iterator[tuple[str, Callable[[], list[Any]]]]


def _rng() -> np.random.Generator:
    return np.random.default_rng(0)


def selector_cases(selector: Selector, samples: Samples) -> Cases:
    """The collection that it is fitted on has images with no keypoint and with one."""
    selector = samples.accepted(selector.for_task(samples.task))
    chain = SelectorChain([samples.trainer().fit(selector)])

    def select(photo: Photo) -> list[Any]:
        ranked = chain.ranked(samples.fresh_workspace(), View(photo))
        if not selector.needs().descriptors:
            features = samples.workspace.features(photo)
            bare = KnownFeatures.of(
                photo, replace(features, descriptors=features.descriptors[:, :0])
            )
            workspace = replace(samples.fresh_workspace(), known={photo: bare})
            if not np.array_equal(chain.ranked(workspace, View(photo))["rows"], ranked["rows"]):
                raise KeysieveError(
                    "it reads the descriptors, and its needs() says that it doesn't"
                )
        return [ranked["rows"], ranked["weights"], ranked["components"]]

    for label, photo in samples.cases.items():
        yield label, partial(select, photo)


def detector_cases(detector: Detector, samples: Samples) -> Cases:
    if isinstance(detector, StoredDetector):
        raise KeysieveError("it reads stored features, so only a run on their images can check it")
    kinds: list[str] = []

    def detect(image: Array) -> list[Any]:
        ready = samples.workspace.ready(detector)
        with unchanged([image]):
            features = checked_features(ready.detect(image))
        width, height = size_of(image)
        if features.image_size != (width, height):
            raise KeysieveError(f"image_size must be {width, height}, not {features.image_size}")
        if not inside(features.xy, (-1, -1, width, height)).all():
            raise KeysieveError("it gives positions outside the image; they must be (x, y)")
        kinds.append(f"{descriptor_type(features)} with {', '.join(features.columns())}")
        if kinds[-1] != kinds[0]:
            raise KeysieveError(f"it gives {kinds[-1]} here, and {kinds[0]} elsewhere")
        if isinstance(ready, TwoStepDetector):
            few = features.take(np.arange(len(features))[::-3])
            alone = with_descriptors(few, ready.prepare(image)).descriptors
            if len(few) and not np.array_equal(alone, few.descriptors):
                raise KeysieveError("a descriptor depends on which other keypoints are described")
        return list(features.columns().values())

    image = samples.cases["many keypoints"].load(color=detector.color)
    yield "a photograph", partial(detect, image[: len(image) // 2].copy())
    yield "a blank image", partial(detect, np.full_like(image, 128))
    yield "an image of one pixel", partial(detect, image[:1, :1].copy())


def matcher_cases(matcher: Matcher, samples: Samples) -> Cases:
    matcher = matcher.for_detector(samples.workspace.detector)

    def match(first: Photo, second: Photo) -> list[Any]:
        reference, target = (KeptPoints(View(photo), None) for photo in (first, second))
        return [matching_work(samples.workspace, matcher, reference, target, 0)()]

    for first, reference in samples.cases.items():
        for second, target in samples.cases.items():
            yield f"{first} against {second}", partial(match, reference, target)


def encoder_cases(encoder: Encoder, samples: Samples) -> Cases:
    """The database and the queries each have images with no keypoint and with one."""
    encoder = samples.accepted(encoder.for_task(usual_task(RetrievalData).name))
    retriever = Retriever.fit(samples.trainer(), encoder, make_plugin(Reducer, "none"), 0)
    database = [KeptPoints(View(photo), None) for photo in samples.photos]
    index = CacheEntry.of(retriever.index(database, np.arange(len(database))))
    opened = retriever.open(index, [photo.key for photo in samples.photos])

    def search(photo: Photo) -> list[Any]:
        fresh = replace(retriever, workspace=samples.fresh_workspace())
        return [opened.search(*fresh.encode(KeptPoints(View(photo), None), is_query=True))[1]]

    for label, photo in samples.cases.items():
        yield f"a query with {label}", partial(search, photo)


def reducer_cases(reducer: Reducer, samples: Samples) -> Cases:
    """The second vector is all zero, like that of an image without keypoints."""
    from scipy.sparse import csr_array

    reducer = samples.workspace.ready(reducer)

    def reduce(vectors: Matrix) -> list[Any]:
        with unchanged([vectors if isinstance(vectors, np.ndarray) else vectors.data]):
            state = CacheEntry.of(checked_record(reducer.fit(vectors, _rng()), "fit"))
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


def dataset_cases(dataset: Dataset, samples: Samples) -> Cases:
    def load() -> list[Any]:
        data = checked_data(dataset.load(0))
        photos = data.photos()
        for photo in photos[:3]:
            photo.load()
        return [[photo.id for photo in photos], data.identity()]

    yield "its images and ground truth", load
