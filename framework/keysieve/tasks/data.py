"""Checks a dataset's images, and identifies the benchmark that they make."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from keysieve.contracts.datasets import MatchingData, RetrievalData
from keysieve.errors import ImageError, KeysieveError
from keysieve.keys import digest
from keysieve.photos import Photo
from keysieve.runner import Runner
from keysieve.stages.bench import Bench
from keysieve.tasks.retrieval import query_view

Data: TypeAlias = MatchingData | RetrievalData


def photos_of(data: Data) -> list[Photo]:
    """Every image that the dataset lists, once."""
    if isinstance(data, MatchingData):
        listed = [photo for pair in data.pairs for photo in (pair.reference, pair.target)]
    else:
        listed = [*data.database, *(query.photo for query in data.queries)]
    return list({(photo.id, photo.crop): photo for photo in listed}.values())


def check_data(data: Data, name: str) -> None:
    """Refuse a dataset that can't be scored."""
    if not isinstance(data, MatchingData | RetrievalData):
        raise KeysieveError(f"dataset={name} must return MatchingData or RetrievalData.")
    if isinstance(data, MatchingData):
        if not data.pairs:
            raise KeysieveError(f"dataset={name} has no image pair to match.")
        for pair in data.pairs:
            matrix = np.eye(3) if pair.homography is None else np.asarray(pair.homography)
            if matrix.shape != (3, 3) or not np.isfinite(matrix).all() or not np.linalg.det(matrix):
                raise KeysieveError(f"The homography of {pair.id} is not an invertible 3x3 matrix.")
        return
    ids = Counter(photo.id for photo in data.database)
    for counts in (ids, Counter(query.id for query in data.queries)):
        if repeated := [key for key, count in counts.items() if count > 1]:
            raise KeysieveError(f"dataset={name} uses the id '{repeated[0]}' more than once.")
    if not any((query.positives | query.hard) - query.junk for query in data.queries):
        raise KeysieveError(f"dataset={name} has no query with a positive image in the database.")
    for query in data.queries:
        if absent := sorted(image for image in query.positives | query.hard if image not in ids):
            raise KeysieveError(f"Query {query.id} names {absent[0]}, which the database lacks.")


def read_all(data: Data, runner: Runner) -> None:
    """Digest every file, which shows up a missing one before the long work."""
    list(runner.map("Reading", lambda photo: photo.key, photos_of(data)))


def _detection_seconds(bench: Bench, photo: Photo) -> float:
    return bench.detected(photo).seconds


def detect_all(data: Data, bench: Bench, runner: Runner) -> float:
    """Detect in every image; gives the sum of their seconds."""
    photos = photos_of(data)
    if isinstance(data, RetrievalData) and data.crop_queries:
        photos += [query_view(query, data).photo for query in data.queries]
    return sum(runner.distribute("Detecting", partial(_detection_seconds, bench), photos))


def unreadable(data: Data, bench: Bench, runner: Runner) -> dict[str, str]:
    """What is wrong with each image that can't be read, by its id."""

    def fault(photo: Photo) -> str:
        try:
            if bench.cache.find("features", bench.features_key(photo)) is None:
                (bench.detected if bench.reads_stored else Photo.load)(photo)
        except ImageError as error:
            return str(error)
        return ""

    photos = photos_of(data)
    faults = zip(photos, runner.map("Checking images", fault, photos), strict=True)
    return {photo.id: message for photo, message in faults if message}


def labelled_ids(data: Data) -> set[str]:
    """The images that the ground truth names."""
    if isinstance(data, MatchingData):
        return {photo.id for photo in photos_of(data)}
    named = ({q.photo.id, *q.positives, *q.hard, *q.junk} for q in data.queries)
    return set().union(*named)


def without(data: Data, ids: Iterable[str]) -> Data:
    """The dataset less some images, and less the pairs and queries that need them."""
    gone = frozenset(ids)
    if isinstance(data, MatchingData):
        pairs = [pair for pair in data.pairs if not {pair.reference.id, pair.target.id} & gone]
        return replace(data, pairs=pairs)
    queries = [
        replace(query, positives=query.positives - gone, hard=query.hard - gone)
        for query in data.queries
        if query.photo.id not in gone
    ]
    return replace(data, database=[p for p in data.database if p.id not in gone], queries=queries)


def fingerprint(data: Data, skipped: Sequence[str]) -> str:
    """A digest of the images' content, the ground truth and the protocol, but not of paths."""
    if isinstance(data, MatchingData):
        pairs = (digest(p.reference.key, p.target.key, p.homography, p.group) for p in data.pairs)
        return digest(sorted(pairs), len(skipped))
    keys = {photo.id: photo.key for photo in data.database}
    queries = (
        digest(
            query.photo.key,
            query.box,
            query.group,
            [
                sorted(keys.get(n, "") for n in ids)
                for ids in (query.positives, query.hard, query.junk)
            ],
        )
        for query in data.queries
    )
    protocol = data.protocol, data.crop_queries
    return digest(sorted(keys.values()), sorted(queries), protocol, len(skipped))
