"""keysieve's SIFT, against OpenCV's and against what must hold on any image."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from keysieve.api import ScaleSpace, fit_within, photos_in, resize, size_of
from keysieve.compute.threads import using_threads
from keysieve_plugins.detectors.sift import FastSift, Sift
from users import picture, python, turned


def grey(number, size=400):
    return cv2.cvtColor(picture(number, size), cv2.COLOR_BGR2GRAY)


def agreement(image, **options):
    """The share of OpenCV's points that are found, and how far their descriptors lie apart."""
    theirs, ours = Sift(**options).detect(image), FastSift(**options).detect(image)

    def frames(features):
        turn = np.exp(1j * np.radians(features.angle))
        return np.c_[features.xy, 10 * np.log(features.size), 5 * turn.real, 5 * turn.imag]

    gaps, rows = KDTree(frames(ours)).query(frames(theirs))
    same = gaps < 0.5
    assert len(ours) == pytest.approx(len(theirs), rel=0.06)
    assert np.median(np.abs(ours.response[rows] / theirs.response - 1)) < 0.01
    apart = theirs.descriptors[same] - ours.descriptors[rows[same]].astype(float)
    return same.mean(), np.median(np.linalg.norm(apart, axis=1))


@pytest.mark.parametrize(
    ("number", "options"),
    [(0, {}), (3, {}), (5, {}), (2, {"layers": 5}), (4, {"threshold": 0.1, "edge_threshold": 5})],
)
def test_it_finds_and_describes_as_opencv_does(number, options):
    found, apart = agreement(grey(number), **options)
    assert found > 0.92 and apart < 20  # Of a length of 512; true matches lie about 150 apart.


def test_it_agrees_on_real_photographs(real_data):
    for photo in photos_in(real_data / "stockholm")[::70]:
        found, apart = agreement(photo.load())
        assert found > 0.95 and apart < 20


def test_a_blob_is_found_where_it_is():
    y, x = np.mgrid[:90, :700]
    blob = 255 * np.exp(-((x - 256.3) ** 2 + (y - 41.6) ** 2) / (2 * 4**2))  # Where strips meet.
    found = ScaleSpace(blob.round().astype(np.uint8)).locate()
    best = found.response.argmax()
    assert found.xy[best] == pytest.approx((256.3, 41.6), abs=0.05)
    assert found.size[best] / 2 == pytest.approx(4 / 2 ** (1 / 6), rel=0.05)


def test_its_descriptors_match_opencvs_in_another_view():
    image = grey(0)
    view, turn = turned(image, 30)
    ours, theirs = FastSift().detect(image), Sift().detect(view)
    gaps, rows = KDTree(theirs.descriptors).query(ours.descriptors, 2)
    sure = gaps[:, 0] < 0.7 * gaps[:, 1]
    errors = np.linalg.norm(ours.xy @ turn[:, :2].T + turn[:, 2] - theirs.xy[rows[:, 0]], axis=1)
    assert sure.sum() > 300 and (errors[sure] < 2).mean() > 0.97


def test_nothing_depends_on_the_threads_the_subset_or_the_image_before():
    image = resize(grey(5), fit_within(size_of(grey(5)), 300)).repeat(2, axis=1)
    with using_threads(1):
        alone = FastSift().detect(image)
        FastSift(layers=2).detect(grey(1))
        rows = np.random.default_rng(0).permutation(len(alone))[:40]
        few = ScaleSpace(image).describe(alone.take(rows))
    np.testing.assert_array_equal(few, alone.descriptors[rows])
    with using_threads(3):
        np.testing.assert_equal(FastSift().detect(image).columns(), alone.columns())


def awkward_images(rng):
    for shape in [(1, 1), (1, 50), (5, 5), (6, 6), (7, 300), (300, 7), (255, 257), (33, 513)]:
        yield rng.integers(0, 256, shape, np.uint8)
    for level in (0, 128, 255):
        yield np.full((40, 61), level, np.uint8)
    yield (np.indices((64, 67)).sum(axis=0) % 2 * 255).astype(np.uint8)
    yield (np.indices((99, 90)) // 3 % 2 * 255).prod(axis=0).clip(0, 255).astype(np.uint8)
    yield grey(1)[::-2, ::3]
    for _ in range(40):
        small = rng.normal(128, rng.choice([30, 3000]), rng.integers(1, 30, 2))
        yield cv2.resize(small, rng.integers(1, 290, 2)).clip(0, 255).astype(np.uint8)


def check_awkward_images():
    rng, total = np.random.default_rng(0), 0
    for image in awkward_images(rng):
        options = rng.choice([1, 3, 3, 16]), rng.choice([0, 0.04]), rng.choice([10, 1000])
        space = ScaleSpace(image, int(options[0]), *options[1:])
        found = space.locate()
        lengths = np.linalg.norm(space.describe(found), axis=1)
        assert ((found.xy > 0) & (found.xy < size_of(image))).all()
        assert ((found.angle >= 0) & (found.angle < 360) & (found.size > 1)).all()
        assert (lengths > 350).all() and (lengths < 520).all()
        assert np.ptp(image) or not len(found)
        total += len(found)
        # Keypoints from elsewhere may lie outside the image, and have any size and angle.
        xy, sizes = rng.uniform(-50, 400, (20, 2)), np.exp(rng.uniform(-8, 8, 20))
        foreign = replace(found, xy=xy, size=sizes, angle=rng.uniform(-720, 720, 20))
        assert space.describe(foreign).shape == (20, 128)
    assert total > 1000


@pytest.mark.parametrize("processor", [None, "generic"])
def test_awkward_images_stay_within_bounds(processor, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    if processor:  # Without any vector extension.
        monkeypatch.setenv("NUMBA_CPU_NAME", processor)
        monkeypatch.setenv("NUMBA_OPT", "1")
    script = """
import numpy as np, pytest, test_sift
from keysieve.compute.sift._blur import blur
test_sift.check_awkward_images()
assert test_sift.agreement(test_sift.grey(0))[0] > 0.92
small = np.zeros((8, 16), np.float32)
with pytest.raises(IndexError):
    blur(small, small, 1, 1, 4, (1, 1), (16, 4), small, small)
"""
    python(
        "-c", script, cwd=tmp_path, path=os.pathsep.join([*sys.path, str(Path(__file__).parent)])
    )
