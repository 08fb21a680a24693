"""What the datasets made of warped photographs share."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from keysieve.api import (
    Array,
    KeysieveError,
    Photo,
    Warp,
    benchmark_photographs,
    fit_within,
    image_size,
    parallel_map,
    random_stream,
)

MAX_SIDE = 1024
"""The longest side of a view, in pixels."""


def shrunk(photo: Photo) -> Photo:
    """The photograph at no more than `MAX_SIDE`, under a warp that only resizes.

    A file that can't be read gets no warp. The framework then reports it with all the others.
    """
    assert isinstance(photo.source, Path)
    try:
        source_size = image_size(photo.source)
    except KeysieveError:
        return photo
    size = fit_within(source_size, MAX_SIDE)
    sx, sy = size[0] / source_size[0], size[1] / source_size[1]
    matrix = (sx, 0, (sx - 1) / 2, 0, sy, (sy - 1) / 2, 0, 0, 1)
    return replace(photo, warp=Warp(source_size, size, matrix, blur=0, gamma=1, noise=0, seed=0))


def sources(photos: list[Photo] | None) -> tuple[list[Photo], list[str]]:
    """The shrunk photographs (None: the embedded ones) without copies, and a warning per copy."""
    if photos is None:
        photos = [Photo(path.name, path) for path in benchmark_photographs()]

    def with_content(photo: Photo) -> tuple[Photo, str]:
        small = shrunk(photo)
        return small, small.source_key if small.warp else small.id

    distinct: dict[str, Photo] = {}
    warnings = []
    for photo, content in parallel_map(with_content, photos):
        if (first := distinct.setdefault(content, photo)) is not photo:
            warnings.append(f"{photo.id} is a copy of {first.id}; left out.")
    return list(distinct.values()), warnings


def view_of(photo: Photo, label: str, seed: int, strength: float) -> Photo:
    """A random view of a shrunk photograph, fixed by its content, the label and the seed."""
    warp = photo.warp
    if warp is not None and min(warp.size) > 1:  # A single row of pixels has no perspective.
        rng = random_stream(seed, photo.source_key, label)
        warp = Warp.random(warp.source_size, rng, strength=strength, size=warp.size)
    return Photo(f"{photo.id}#{label}", photo.source, warp)


def homography_of(photo: Photo) -> Array:
    """The 3x3 map from the original file's pixels to this photograph's."""
    return np.eye(3) if photo.warp is None else photo.warp.homography
