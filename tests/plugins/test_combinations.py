"""Every detector, selector, encoder and reducer together: sound numbers, or a clear refusal."""

from importlib.util import find_spec
from itertools import cycle, islice, product
from statistics import fmean

import pytest

from keysieve import KeysieveError
from keysieve.contracts.registry import registry
from keysieve.runs.jobs import run_config
from runs import photographs
from users import picture, save

NAMES = {
    kind: [name for name, cls in classes.items() if registry().sources[cls] == "keysieve"]
    for kind, classes in registry().classes.items()
}
# Those that need files have tests of their own, and `sift` gives what `fast_sift` does.
DETECTORS = [name for name in NAMES["detector"] if name not in ("imported", "aliked", "sift")]
NAMES["matcher"].remove("lightglue")
OPTIONS = {
    "vlad": {"clusters": 4},
    "fisher": {"clusters": 4},
    "cnn": {"backbone": "resnet18.a1_in1k", "size": 96, "pool": "keypoints"},
    "fusion": {"first": "bow", "second": "vlad", "second_options": {"clusters": 4}},
    "orb": {"max_points": 300},
}
SHARES = ("map", "precision", "match_yield", "repeatability", "matching_score", "kept_fraction")


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    root = tmp_path_factory.mktemp("combinations")
    save(root / "training/6.png", picture(0, 200)[:, ::-1])
    OPTIONS["learned"] = {"source": "warps", "train": str(root / "training"), "warps": 2}
    return {
        "root": str(photographs(root / "photos", 3)),
        "settings": {
            "output": str(root),
            "controls": [],
            "pictures": 0,
            "repeats": 1,
            "workers": 1,
        },
    }


def attempt(base, dataset, **names):
    plugins = {kind: {"name": name, **OPTIONS.get(name, {})} for kind, name in names.items()}
    metrics = run_config(
        {**base["settings"], "dataset": {"root": base["root"], **dataset}, **plugins}
    ).metrics
    assert all(0 <= metrics[name] <= 1 for name in SHARES if name in metrics), names
    assert 0 < metrics["keypoints_kept"] <= metrics["keypoints_detected"], names
    return metrics


@pytest.mark.parametrize("detector", DETECTORS)
def test_matching(base, detector):
    dataset = {"name": "warped", "views": 1, "strength": 0.3}
    for selector, matcher in product(NAMES["selector"], NAMES["matcher"]):
        if selector == "tracks":  # It is refused for pairs.
            continue
        metrics = attempt(base, dataset, detector=detector, selector=selector, matcher=matcher)
        assert metrics["precision"] > 0.5, (selector, matcher)


@pytest.mark.parametrize(
    ("detector", "encoder"), list(product(("fast_sift", "kaze", "orb"), NAMES["encoder"]))
)
def test_retrieval(base, detector, encoder):
    """With descriptors of bytes, of floats and of bits."""
    dataset = {"name": "views", "views": 2, "queries": 1, "strength": 0.2, "detail": 1.0}
    scores = {}
    # Each selector is tried unreduced and with one reducer, which changes with the encoder.
    reducers = [name for name in NAMES["reducer"] if name != "none"]
    turns = islice(cycle(reducers), NAMES["encoder"].index(encoder), None)
    pairs = [*product(NAMES["selector"], ["none"]), *zip(NAMES["selector"], turns, strict=False)]
    for selector, reducer in pairs:
        names = {"detector": detector, "selector": selector, "encoder": encoder, "reducer": reducer}
        if encoder in ("asmk", "fusion") and reducer != "none":
            refusal = "needs one vector per image"
        elif encoder == "cnn" and not find_spec("timm"):
            refusal = "pip install"
        else:
            scores[selector, reducer] = attempt(base, dataset, **names)["map"]
            continue
        with pytest.raises(KeysieveError, match=refusal):
            attempt(base, dataset, **names)
    # A ranking by chance scores about 0.4 here. No selector or reducer may hide behind the rest.
    for name in {name for names in scores for name in names}:
        floor = 0.45 if "graph" in name else 0.55  # It keeps little of such small images.
        assert fmean(score for names, score in scores.items() if name in names) > floor, name
    assert scores.get(("all", "none"), 1) > 0.7
