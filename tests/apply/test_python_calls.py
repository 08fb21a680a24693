"""`keysieve.detect` and `keysieve.select`."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np
import pytest

import keysieve
from keysieve import KeysieveError
from keysieve.api import Needs, Photo, Selector, make_plugin, training_photographs
from keysieve.apply.fitting import _fit
from keysieve.storage.cache import recent
from users import picture, python, save, turned

IMAGE = picture(0)
GREY = cv2.cvtColor(IMAGE, cv2.COLOR_BGR2GRAY)
FITS = []


@dataclass
class Counting(Selector):
    """Learns the mean descriptor of a collection, or of one embedded photograph."""

    name: ClassVar[str] = "counting"
    embedded: bool = False

    def training_photos(self):
        return [Photo("ihc", training_photographs()[3])] if self.embedded else None

    def fit(self, collection):
        FITS.append(len(collection.photos))
        return {"mean": collection.sample(1000).mean(axis=0)}

    def select(self, features, context):
        return np.argsort(np.linalg.norm(features.descriptors - context.state["mean"], axis=1))


@dataclass
class Reddest(Selector):
    name: ClassVar[str] = "reddest"

    def needs(self):
        return Needs(image=True)

    def select(self, features, context):
        x, y = features.xy.round().astype(int).T
        return np.argsort(-context.image(color=True)[y, x, 0].astype(int), kind="stable")


def test_a_script_needs_neither_hydra_nor_mlflow_and_writes_nothing(tmp_path):
    save(tmp_path / "a.png", IMAGE)
    script = """
import sys, cv2, keysieve
kept = keysieve.select(keysieve.detect(cv2.imread("a.png")), "criteria", budget=7)
print(len(kept.to_cv2()[0]), sorted({"hydra", "omegaconf", "mlflow"} & set(sys.modules)))
"""
    assert python("-c", script, cwd=tmp_path) == "7 []\n"
    assert [path.name for path in tmp_path.iterdir()] == ["a.png"]


@pytest.mark.parametrize(
    "image", [IMAGE, GREY, GREY[..., None], cv2.cvtColor(IMAGE, cv2.COLOR_BGR2BGRA)]
)
def test_detect_equals_opencv(image):
    keypoints, descriptors = cv2.SIFT_create(contrastThreshold=0.06).detectAndCompute(IMAGE, None)
    found, described = keysieve.detect(image, "sift", threshold=0.06).to_cv2()
    assert [(k.size, k.angle) for k in found] == [(k.size, k.angle) for k in keypoints]
    np.testing.assert_allclose(cv2.KeyPoint_convert(found), cv2.KeyPoint_convert(keypoints) - 0.25)
    np.testing.assert_array_equal(described, descriptors)


def test_a_shrunk_image_keeps_its_own_pixels():
    large = cv2.resize(IMAGE, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    small, features = keysieve.detect(IMAGE), keysieve.detect(large, max_size=256)
    np.testing.assert_allclose(features.xy, 2 * small.xy + 0.5, atol=1e-3)
    first, second = (keysieve.select(f, "stability").indices for f in (small, features))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(("budget", "count"), [(10, 10), (np.int64(3), 3), (0, 0), (1.0, None)])
def test_indices_are_the_best_rows(budget, count):
    features = keysieve.detect(IMAGE)
    kept = keysieve.select(features, "strongest", budget=budget)
    expected = sorted(range(len(features)), key=lambda row: -features.response[row])[:count]
    assert kept.indices.tolist() == expected
    np.testing.assert_array_equal(kept.descriptors, features.descriptors[expected])


def test_a_selector_sees_the_image_in_rgb_as_it_was_when_detected():
    frame = IMAGE.copy()
    features = keysieve.detect(frame)
    frame[:] = 0
    x, y = keysieve.select(features, Reddest()).xy.round().astype(int).T
    assert (np.diff(IMAGE[y, x, 2].astype(int)) <= 0).all()


@pytest.mark.parametrize("selector", ["anms", "saliency", "criteria", "graph"])
def test_opencv_s_own_features_select_like_ours(selector):
    features = keysieve.detect(IMAGE, "sift")
    ours = keysieve.select(features, selector)
    theirs = keysieve.select(features.to_cv2(), selector, image=IMAGE)
    assert 0 < len(ours) < len(features)
    np.testing.assert_array_equal(ours.indices, theirs.indices)


def test_binary_features_of_opencv():
    orb = cv2.ORB_create().detectAndCompute(IMAGE, None)
    assert keysieve.select(orb, "strongest", budget=5).metric == "hamming"
    assert len(keysieve.select(orb, "stability", image=IMAGE, detector="orb"))
    for selector in ("stability", "graph", "learned"):
        with pytest.raises(KeysieveError, match="detector='orb'"):
            keysieve.select(orb, selector, image=IMAGE)
    with pytest.raises(KeysieveError, match="Name the detector that found them"):
        keysieve.select(orb, "stability", image=IMAGE, detector="sift")


def test_a_chain_equals_its_steps():
    features = keysieve.detect(IMAGE)
    first = keysieve.select(features, "uniqueness")
    second = keysieve.select(first, "anms", budget=9, robustness=0.5)
    chain = ["uniqueness", make_plugin(Selector, "anms", {"robustness": 0.5})]
    both = keysieve.select(features, chain, budget=9)
    np.testing.assert_array_equal(both.indices, first.indices[second.indices])


def test_images_without_keypoints():
    blank = np.zeros((40, 40), np.uint8)
    for features in (keysieve.detect(blank), cv2.SIFT_create().detectAndCompute(blank, None)):
        kept = keysieve.select(features)
        assert kept.indices.tolist() == kept.to_cv2()[0] == []


def test_a_fit_is_remembered_until_its_collection_changes():
    collection = [keysieve.detect(picture(number)) for number in range(3)]
    FITS.clear()
    with pytest.raises(KeysieveError, match="collection="):
        keysieve.select(collection[0], Counting())
    for features in collection:
        keysieve.select(features, Counting(), collection=collection)
    keysieve.select(collection[0], Counting(), collection=collection[:2])
    assert FITS == [3, 2]


def test_useful_keeps_what_another_view_confirms():
    whole, half = picture(0, 512), picture(0, 512)
    half[:, 256:] = 0
    collection = [keysieve.detect(image) for image in (whole, turned(half)[0], picture(3, 512))]
    kept = keysieve.select(collection[0], "useful", budget=20, collection=collection)
    assert (kept.xy[:, 0] < 256).mean() >= 0.9
    assert (collection[0].xy[:, 0] < 256).mean() < 0.7


def test_a_cache_folder_outlives_the_memory(tmp_path):
    FITS.clear()
    kept = []
    for _ in range(2):
        _fit.cache_clear()
        recent.clear()
        kept.append(keysieve.select(keysieve.detect(IMAGE), Counting(True), cache=tmp_path).indices)
    assert FITS == [1]
    np.testing.assert_array_equal(*kept)


def test_a_saved_selector_keeps_what_the_command_kept(shell):
    save(Path("photos/a.png"), GREY), save(Path("photos/b.png"), turned(GREY)[0])
    options = "detector=sift", "selector=graph", "save_selector=graph.sieve"
    shell("select", "photos", *options, "--to", "kept.npz")
    pair = cv2.SIFT_create().detectAndCompute(GREY, None)
    with np.load("kept.npz") as kept:
        for options in ({"selector": "graph.sieve"}, {"selector": "graph", "collection": "photos"}):
            np.testing.assert_array_equal(
                keysieve.select(pair, **options).xy - 0.25, kept["a.png/keypoints"]
            )
    with pytest.raises(KeysieveError, match="fitted for detector=sift"):
        keysieve.select(keysieve.detect(GREY, "orb"), "graph.sieve")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: keysieve.detect(None), "cv2.imread"),
        (lambda f: keysieve.detect(IMAGE / 255), "must be uint8"),
        (lambda f: keysieve.detect(IMAGE, treshold=1), "Did you mean 'threshold'"),
        (lambda f: keysieve.select(IMAGE), "keysieve.detect"),
        (lambda f: keysieve.select(f, "strongst"), "Did you mean 'strongest'"),
        (lambda f: keysieve.select(f, "absent.npz"), "does not exist"),
        (lambda f: keysieve.select(f, "anms", budget=1.5), "share"),
        (lambda f: keysieve.select(f, ["anms"], robustness=1), "one selector's name"),
        (lambda f: keysieve.select(f.to_cv2(), "saliency"), "image="),
        (lambda f: keysieve.select(f, "saliency", image=IMAGE[:50]), "found in"),
        (lambda f: keysieve.select((f.to_cv2()[0], None)), "needs each keypoint's descriptor"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(KeysieveError, match=message):
        call(keysieve.detect(IMAGE))


@pytest.mark.parametrize("sigma", [2, 4, 9, 16])
def test_sift_finds_a_blob_at_its_centre(sigma):
    y, x = np.mgrid[:201, :231]
    blob = 40 + 200 * np.exp(-((x - 100) ** 2 + (y - 100) ** 2) / (2 * sigma**2))
    features = keysieve.detect(blob.round().astype(np.uint8))
    np.testing.assert_allclose(features.xy[features.strongest_first()[0]], 100, atol=0.05)


@pytest.mark.parametrize("detector", ["sift", "kaze", "akaze", "orb", "brisk"])
def test_no_detector_leans_to_one_corner(detector):
    """A point that is found again upside down shows twice any offset."""
    from scipy.spatial import KDTree

    image = picture(0, 480)
    first, second = (keysieve.detect(each, detector) for each in (image, image[::-1, ::-1].copy()))
    turned_back = np.subtract(first.image_size, 1) - second.xy
    tree = KDTree(np.column_stack([turned_back, 20 * np.log(second.size)]))
    distances, rows = tree.query(np.column_stack([first.xy, 20 * np.log(first.size)]))
    same = (distances < 3) & (first.size > np.median(first.size))
    assert same.sum() > 50
    np.testing.assert_allclose(np.median((first.xy - turned_back[rows])[same], 0) / 2, 0, atol=0.13)


def test_keypoints_whose_responses_are_all_zero_have_none():
    keypoints, descriptors = cv2.SIFT_create().detectAndCompute(IMAGE, None)
    for keypoint in keypoints:
        keypoint.response = 0
    with pytest.raises(KeysieveError, match="needs each keypoint's response"):
        keysieve.select((keypoints, descriptors), "strongest")
