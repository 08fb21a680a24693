# ruff: noqa: NPY002
"""Each check of `check_plugin` catches a plugin that breaks it."""

import itertools
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

from keysieve.api import (
    Dataset,
    Detector,
    Encoder,
    Features,
    Matcher,
    Matches,
    MatchingData,
    Metric,
    Needs,
    Pair,
    Photo,
    Reducer,
    Selection,
    Selector,
    Task,
    size_of,
)
from keysieve.testing import ContractError, check_plugin

CHANGES, REPEATS = "changes its input", "fails to repeat under one seed"


def plugin(base, **methods):
    return dataclass(type("Faulty", (base,), {"name": "faulty", **methods}))


def zeroed(array):
    array[...] = 0


def rows(features):
    return np.arange(len(features))


def selector(select, **methods):
    return plugin(Selector, select=lambda self, f, c: select(f, c), **methods)


def detector(change):
    def detect(self, image):
        points = np.argwhere(image > 200)[::20]
        return change(Features(points[:, ::-1], points * 1.0, size_of(image)), image)

    return plugin(Detector, detect=detect)


def matcher(match):
    return plugin(Matcher, match=lambda self, first, second, rng: match(first, second))


def encoder(count=len, scores=lambda counts, n: -abs(counts - n)):
    return plugin(
        Encoder,
        encode=lambda self, features, context: {"n": count(features)},
        build=lambda self, codes: {"counts": np.array([code["n"] for code in codes])},
        searcher=lambda self, index: lambda code: scores(index["counts"], code["n"]),
    )


def reducer(change, state=dict):
    def transform(self, vectors, state):
        return change(vectors @ np.eye(vectors.shape[1], 50), vectors)

    return plugin(Reducer, fit=lambda self, vectors, rng: state(), transform=transform)


def dataset(homography=lambda: np.eye(3), source=np.zeros((9, 9), np.uint8)):  # noqa: B008
    photo = Photo("a", source)
    return plugin(
        Dataset, load=lambda self, seed: MatchingData([Pair(photo, photo, homography(), "a")])
    )


def task(predict, **more):
    more = {"data": MatchingData, "primary": "precision", "uses": ("matcher",)} | more
    return plugin(Task, predict=lambda self, pair, context: predict(pair, context), **more)


def metric(score, **more):
    more = {"tasks": ("matching",)} | more
    return plugin(Metric, score=lambda self, prediction, pair, context: score(prediction), **more)


def matches(pair, context):
    return context.match(pair.reference, pair.target)


@dataclass
class Forgetful(Selector):
    name: ClassVar[str] = "forgetful"
    calls: int = 0

    def select(self, features, context):
        self.calls += 1
        return rows(features)


class Undecorated(Selector):
    name = "undecorated"


CALLS = itertools.count()
WITH_IMAGE = {"needs": lambda self: Needs(image=True)}
FAULTS = [
    (Undecorated, "must be a dataclass"),
    (Forgetful, "leave its options alone"),
    (selector(lambda f, c: f.size > 3), "integer indices"),
    (selector(lambda f, c: rows(f) // 2), "more than once"),
    (selector(lambda f, c: rows(f) + 1), "indices from 1"),
    (selector(lambda f, c: np.argpartition(f.size, 1)), "on one keypoint: ValueError"),
    (selector(lambda f, c: Selection(rows(f), f.size)), "gives_weights"),
    (selector(lambda f, c: c.image()), "did not declare"),
    (selector(lambda f, c: zeroed(f.xy)), CHANGES),
    (selector(lambda f, c: zeroed(c.image(color=True)) or rows(f), **WITH_IMAGE), CHANGES),
    (selector(lambda f, c: np.random.permutation(len(f))), REPEATS),
    (selector(lambda f, c: np.roll(rows(f), next(CALLS))), REPEATS),
    (
        selector(
            lambda f, c: rows(f),
            fit=lambda self, all: {"most": max(all.features(p).size.max() for p in all.photos)},
        ),
        "to prepare or fit: ValueError: zero-size",
    ),
    (
        selector(
            lambda f, c: np.roll(rows(f), c.state["n"]), fit=lambda self, all: {"n": next(CALLS)}
        ),
        REPEATS,
    ),
    (selector(lambda f, c: rows(f)), "in a worker process"),
    (detector(lambda f, i: replace(f, xy=f.xy[:, ::-1])), "outside the image"),
    (detector(lambda f, i: replace(f, image_size=i.shape)), "image_size must be"),
    (detector(lambda f, i: replace(f, descriptors=f.descriptors * np.nan)), "NaN"),
    (detector(lambda f, i: f if len(f) else None), "on a blank image"),
    (
        detector(lambda f, i: replace(f, response=np.full(len(f), i[1, 1]))),
        "on an image of one pixel",
    ),
    (detector(lambda f, i: replace(f, size=f.xy[:, 0] if len(f) else None)), "elsewhere"),
    (detector(lambda f, i: zeroed(i) or f), CHANGES),
    (detector(lambda f, i: f.take(np.random.permutation(len(f)))), REPEATS),
    (matcher(lambda a, b: np.array([[0, 0]])), "against no keypoint"),
    (matcher(lambda a, b: np.array([[0, 1]])), "against one keypoint"),
    (matcher(lambda a, b: a.xy), r"\(M, 2\) integers"),
    (matcher(lambda a, b: zeroed(b.descriptors)), CHANGES),
    (
        matcher(lambda a, b: np.random.permutation(min(len(a), len(b))).repeat(2).reshape(-1, 2)),
        REPEATS,
    ),
    (encoder(lambda f: 1 // len(f)), "ZeroDivisionError"),
    (encoder(lambda f: zeroed(f.descriptors)), CHANGES),
    (encoder(scores=lambda counts, n: counts[1:]), "one score"),
    (encoder(scores=lambda counts, n: counts * (n or np.nan)), "query with no keypoint"),
    (encoder(scores=lambda counts, n: np.random.permutation(counts)), REPEATS),
    (reducer(lambda r, v: r, lambda: {"model": np.array([object()])}), "its 'model' holds object"),
    (reducer(lambda r, v: r[:1]), "one row for each"),
    (reducer(lambda r, v: np.where(r.any(axis=1, keepdims=True), r, np.nan)), "NaN"),
    (reducer(lambda r, v: r - r.mean(axis=0)), "alone"),
    (reducer(lambda r, v: np.asarray(v)[:, :5]), "on sparse vectors"),
    (reducer(lambda r, v: zeroed(v) or r), CHANGES),
    (reducer(lambda r, v: r + np.random.rand() * 1e-6), REPEATS),
    (
        selector(
            lambda f, c: np.argsort(f.descriptors.sum(axis=1)),
            needs=lambda self: Needs(descriptors=False),
        ),
        "reads the descriptors",
    ),
    (matcher(lambda a, b: Matches(np.zeros((1, 2), int), [1, 2])), "confidence for each"),
    (task(lambda pair, c: {}, primary=None, data=dict), "needs `data`"),
    (task(lambda pair, c: [1]), "predict must return a dict"),
    (task(matches, uses=()), 'needs uses = \\("matcher",\\)'),
    (task(lambda pair, c: {"first": matches(pair, c).indices[0]}), "on one keypoint: IndexError"),
    (task(lambda pair, c: {"n": np.random.rand()}), REPEATS),
    (metric(len, tasks="matching"), "a tuple"),
    (metric(len, tasks=("maching",)), "Did you mean 'matching'"),
    (metric(lambda p: p["inliers"]), "must return a number"),
    (metric(lambda p: len(p["inliers"]), range=(0, 1)), "outside its range"),
    (metric(lambda p: {"other": 1}), "labels"),
    (metric(lambda p: 1 if len(p["inliers"]) else np.nan), "one keypoint: .*nan"),
    (metric(lambda p: None if p["homography"] is None else 1), "a bad score, not None"),
    (metric(lambda p: zeroed(p["target_xy"])), CHANGES),
    (metric(lambda p: np.random.rand()), REPEATS),
    (dataset(lambda: np.zeros((3, 3))), "invertible"),
    (dataset(source=Path("absent.jpg")), "absent.jpg"),
    (dataset(lambda: np.eye(3) + np.random.rand()), REPEATS),
]


@pytest.mark.parametrize(("faulty", "message"), FAULTS)
def test_a_fault_is_caught(faulty, message):
    with pytest.raises(ContractError, match=message):
        check_plugin(faulty, detector="orb" if issubclass(faulty, Matcher) else "sift")


def test_the_command_catches_what_differs_between_processes(shell):
    Path("moody.py").write_text(f"""
import os
from dataclasses import dataclass
from keysieve.api import Selector

@dataclass
class Moody(Selector):
    name = "moody"
    parent: int = {os.getpid()}

    def select(self, features, context):
        return features.strongest_first()[: 1 + (os.getpid() == self.parent)]
""")
    message = shell.refuses("check-plugin", "--plugin", "moody.py")
    assert "FAILED  selector=moody fails in a worker process: its output on many" in message
    assert "FAILED" not in shell("check-plugin", "moody", "selector.parent=0")
    assert "Did you mean 'moody'" in shell.refuses("check-plugin", "mody")
