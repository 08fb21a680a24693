"""`keysieve.extract`, and `keysieve select` where only kept points are described."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

import keysieve
from keysieve import KeysieveError
from keysieve.api import Photo, ScaleSpace, TwoStepDetector
from keysieve.testing import check_plugin
from runs import run
from users import objects, picture, python, save

IMAGE = picture(0, 400)


@pytest.fixture
def described(monkeypatch):
    """The number of keypoints in each call to describe."""
    counts, describe = [], ScaleSpace.describe

    def counting(self, keypoints):
        counts.append(len(keypoints))
        return describe(self, keypoints)

    monkeypatch.setattr(ScaleSpace, "describe", counting)
    return counts


@pytest.mark.parametrize(
    ("selector", "options"),
    [
        ("balanced", {}),
        ("balanced", {"max_size": 300, "threshold": 0.02}),
        ("corners", {}),
        (["anms", "strongest"], {}),
        ("learned", {}),
        ("balanced", {"detector": "orb"}),
    ],
)
def test_it_is_select_after_detect(selector, options):
    found = keysieve.detect(IMAGE, **options)
    ranking = keysieve.select(found, selector, budget=1.0).indices
    kept = keysieve.extract(IMAGE, 100, selector=selector, **options)
    np.testing.assert_array_equal(kept.indices, ranking[:100])
    np.testing.assert_equal(kept.columns(), found.take(kept.indices).columns())


def test_only_the_kept_points_are_described(described):
    assert len(keysieve.extract(IMAGE)) == 512
    assert described == [512]


@pytest.mark.parametrize("options", [{}, {"max_size": 300}, {"detector": "sift"}])
def test_the_whole_budget_goes_to_the_mask(options):
    mask = np.zeros(IMAGE.shape[:2], np.uint8)
    mask[50:250, 200:] = 255
    kept = keysieve.extract(IMAGE, 40, mask=mask, **options)
    assert len(kept) == 40 and ((kept.xy >= (199.5, 49.5)) & (kept.xy <= (400, 249.5))).all()
    np.testing.assert_array_equal(kept.xy, keysieve.detect(IMAGE, **options).xy[kept.indices])
    assert keysieve.extract(IMAGE, mask=mask * 0, **options).descriptors.shape == (0, 128)


def test_a_blank_image_gives_no_features():
    assert keysieve.extract(np.zeros((40, 40), np.uint8)).descriptors.shape == (0, 128)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mask": np.ones((4, 4))}, "the image's shape"),
        ({"mask": [1]}, "the image's shape"),
        ({"budget": -1}, "budget=-1"),
        ({"max_size": -1}, "max_size=-1"),
        ({"treshold": 1}, "Did you mean 'threshold'"),
        ({"selector": "useful"}, "learns from a collection"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(KeysieveError, match=message):
        keysieve.extract(IMAGE, **arguments)


def test_a_new_program_fits_nothing(tmp_path):
    save(tmp_path / "a.png", IMAGE)
    script = """
import sys, cv2, keysieve
for detector in ("sift", "fast_sift"):
    kept = keysieve.extract(cv2.imread("a.png"), 7, selector="learned", detector=detector)
    print(len(kept), "sklearn" in sys.modules)
"""
    assert python("-c", script, cwd=tmp_path) == "7 False\n" * 2


@pytest.mark.parametrize("selector", ["balanced", "corners"])
def test_the_command_decodes_once_and_describes_what_it_keeps(
    shell, tmp_path, described, monkeypatch, selector
):
    objects(tmp_path / "photos")
    loads, load = [], Photo.load
    monkeypatch.setattr(Photo, "load", lambda p, **more: loads.append(p.id) or load(p, **more))
    command = "select", "photos", f"selector={selector}", "budget=30", "workers=1"
    shell(*command, "--to", "a.npz")
    assert len(loads) == 6
    assert [count for count in described if count <= 30] == [30] * 6
    assert len(described) <= 6 + 2  # A thread warms up before it is timed.

    described.clear()
    shell(*command, "--to", "again.npz")
    assert not described and len(loads) == 6
    shell(*command, "budget=20", "--to", "b.npz")
    for file, count in ("a.npz", 30), ("b.npz", 20):
        expected = keysieve.extract(
            load(Photo("", tmp_path / "photos/1/b.png")), count, selector=selector
        )
        with np.load(tmp_path / file) as arrays:
            np.testing.assert_array_equal(arrays["1/b.png/descriptors"], expected.descriptors)


def test_a_run_bills_only_the_descriptors_that_are_needed(small, tmp_path):
    def saved(*overrides):
        metrics = run(tmp_path, *small["vgg"], "budget=0.1", "controls=[]", *overrides).metrics
        assert 0 < metrics["time_extract_all_s"] < metrics["time_detect_s"]
        return metrics["time_extract_all_s"] + metrics["time_select_s"] - metrics["time_extract_s"]

    assert saved("selector=strongest") > 1e-5
    assert saved("selector=uniqueness") == pytest.approx(0, abs=1e-9)
    assert saved("selector=strongest", "detector=sift") == pytest.approx(0, abs=1e-9)


class Centred(ScaleSpace):
    def describe(self, keypoints):
        descriptors = super().describe(keypoints).astype(np.float32)
        return descriptors - descriptors.sum(axis=0) / max(len(descriptors), 1)


class Short(ScaleSpace):
    def describe(self, keypoints):
        return super().describe(keypoints)[1:]


@pytest.mark.parametrize(("space", "message"), [(Centred, "which other"), (Short, "expected xy")])
def test_a_faulty_second_step_is_caught(space, message):
    @dataclass
    class Faulty(TwoStepDetector):
        name: ClassVar[str] = "faulty"

        def prepare(self, image):
            return space(image)

    with pytest.raises(AssertionError, match=message):
        check_plugin(Faulty)
