"""Whole runs through `keysieve.evaluate`."""

import shutil
import sys
import weakref
from dataclasses import dataclass
from typing import ClassVar
from unittest.mock import ANY

import numpy as np
import pytest

import keysieve
from keysieve import KeysieveError, Result
from keysieve.api import Selector
from keysieve.contracts.registry import registry
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import CacheEntry, recent
from runs import landmarks, run, sequences, timeless, walked_ap
from users import objects, picture, save


@pytest.fixture
def register(monkeypatch):
    return lambda cls: monkeypatch.setitem(registry().classes[cls.kind], cls.name, cls)


def test_a_matching_run_has_every_metric_and_its_files(small, tmp_path):
    result = run(tmp_path, *small["warped"], "selector=criteria", "pictures=1")
    stored = Result.load(result.folder)
    assert stored.metrics == result.metrics
    assert stored.provenance["dataset"]["synthetic"]
    for name in ("precision", "inlier_ratio", "match_yield", "repeatability", "matching_score"):
        assert 0.1 < result.metrics[name] <= 1
        assert result.metrics[name] == pytest.approx(np.mean([row[name] for row in stored.items()]))
    for control, own in result.controls.items():
        label = f"precision_vs_{control}"
        assert result.metrics[label] == pytest.approx(
            result.metrics["precision"] - own["precision"]
        )
        assert (
            result.metrics[f"{label}_low"] < result.metrics[label] < result.metrics[f"{label}_high"]
        )
    assert result.controls["random"]["storage_bytes"] == result.metrics["storage_bytes"]
    assert result.metrics["storage_bytes"] == round(result.metrics["keypoints_kept"] * 5) * (
        128 + 20
    )
    assert result.metrics["storage_saved"] == pytest.approx(1 - result.metrics["kept_fraction"])
    assert [(result.folder / p["file"]).is_file() for p in stored.pictures] == [True, True]


def test_saved_rankings_give_the_reported_map(small, tmp_path):
    result = run(tmp_path, *small["oxford"], "selector=random", "budget=8", "save_rankings=true")
    scores = []
    for number in range(5):
        ranking = (result.folder / f"rankings/place{number}_1.txt").read_text().split()
        assert len(set(ranking)) == 20
        names = [f"place{number}_{view}" for view in range(4)]
        scores.append(walked_ap(ranking, names[:3], names[3:]))
    assert 0.2 < result.metrics["map"] == pytest.approx(np.mean(scores))
    assert result.metrics["map_without_self"] < result.metrics["map"] < 1


def test_controls_equal_runs_of_their_own_and_are_paid_for_once(small, tmp_path):
    arguments = [*small["oxford"], f"cache={tmp_path / 'cache'}", "budget=0.2"]
    first = run(tmp_path, *arguments, "selector=largest")
    assert first.provenance["computed"]["predictions"] == 1 + 1 + 3 + 1
    second = run(tmp_path, *arguments, "selector=anms")
    computed = {"selection": 20, "index": 1, "predictions": 1, "scores": ANY}
    assert second.provenance["computed"] == computed
    assert second.controls == first.controls
    for name, budget in (("strongest", "0.2"), ("all", "null")):
        alone = run(tmp_path, *arguments, f"selector={name}", f"budget={budget}", "controls=[]")
        assert alone.metrics["map"] == first.controls[name]["map"]
        assert not alone.controls


def test_a_chain_sees_survivors_and_the_budget_never_pads(small, tmp_path):
    def kept(*overrides):
        result = run(tmp_path, *small["vgg"], "controls=[]", *overrides)
        return [(row["keypoints_kept"], row["keypoints_detected"]) for row in result.items()]

    for count, detected in kept(
        "selector=fs", "selector.share=0.5", "selector@then=fs", "then.share=0.5"
    ):
        assert count == np.ceil(np.ceil(detected / 2) / 2)
    assert kept("selector=fs", "budget=0.9") == kept("selector=fs")
    assert all(count == np.ceil(detected / 4) for count, detected in kept("selector=largest"))
    assert {count for count, _ in kept("selector=fs", "budget=1")} == {1}


def test_few_groups_give_no_interval(small, tmp_path):
    result = run(tmp_path, *small["vgg"], "selector=anms")
    assert set(result.verdicts.values()) == {"too few groups"}
    assert not any(name.endswith("_low") for name in result.metrics)


def test_apply_to_both_thins_the_other_side_but_stores_no_more(small, tmp_path):
    stored, both = (
        run(tmp_path, *small["vgg"], "selector=random", f"apply_to={side}")
        for side in ("stored", "both")
    )
    assert both.metrics["storage_bytes"] == stored.metrics["storage_bytes"]
    assert both.metrics["correct_matches"] < stored.metrics["correct_matches"] / 2


def test_shrunk_images_are_scored_in_original_pixels(small, tmp_path):
    whole, shrunk = (run(tmp_path, *small["vgg"], f"max_size={size}") for size in (0, 140))
    assert shrunk.metrics["keypoints_detected"] < whole.metrics["keypoints_detected"]
    assert shrunk.metrics["precision"] > 0.85
    assert shrunk.benchmark == whole.benchmark


def test_no_model_sees_a_query_image(small, tmp_path, register):
    seen = []

    @dataclass
    class Spy(Selector):
        name: ClassVar[str] = "spy"

        def fit(self, collection):
            seen.append({photo.id for photo in collection.photos})
            return {"images": len(collection.photos)}

        def select(self, features, context):
            return np.arange(len(features))

    register(Spy)
    result = run(tmp_path, *small["oxford"], "selector=spy", f"cache={tmp_path / 'cache'}")
    assert seen.pop() == {f"images/place{n}_{view}.jpg" for n in range(5) for view in (1, 2, 3)}
    assert {about["images"] for about in result.provenance["fitted_on"].values()} == {15}

    # Where every image is a query, each fold holds out its own.
    folder = objects(tmp_path / "objects")
    result = run(tmp_path, "dataset=folder", f"dataset.root={folder}", "selector=spy", "folds=2")
    assert seen == [{f"{n}/{view}.png" for n in range(3)} for view in "ba"]
    assert [row["item"].endswith(("a", "a.png")) for row in result.items()] == [True] * 3 + [
        False
    ] * 3


def test_images_without_points_and_empty_boxes_are_scored_and_counted(tmp_path):
    root = landmarks(tmp_path / "oxford")
    save(root / "images/place0_1.jpg", np.zeros((90, 90), np.uint8))
    save(root / "images/place1_0.jpg", np.zeros((1, 1), np.uint8))
    (root / "gt/place1_1_query.txt").write_text("place1_0 0 0 1 1\n")
    (root / "gt/place2_1_query.txt").write_text("place2_0 5 5 5 5\n")
    arguments = "dataset=oxford", f"dataset.root={root}", "pictures=3", "rerank=5"
    for selector in ("all", "graph", "useful"):
        result = run(tmp_path, *arguments, f"selector={selector}", "apply_to=both")
        assert len([row["map"] for row in result.items()]) == 5
        assert result.metrics["images_without_points"] >= 4
    nothing = run(tmp_path, *arguments, "budget=0")
    assert nothing.metrics["storage_bytes"] == 0
    assert 0 < nothing.metrics["map"] < 0.5

    root = sequences(tmp_path / "vgg")
    save(root / "s0/img1.png", np.full((3, 200), 7, np.uint8))
    result = run(tmp_path, "dataset=vgg", f"dataset.root={root}", "selector=criteria", "pictures=3")
    assert [row["precision"] > 0 for row in result.items()] == [False, False, True, True]
    assert result.metrics["precision"] <= 0.5


@pytest.mark.parametrize(
    "overrides",
    [
        ("oxford", "selector=useful", "reducer=pca", "budget=6"),
        ("vgg", "selector=criteria", "matcher=flann"),
    ],
)
def test_one_seed_gives_one_result_cold_or_warm_on_any_number_of_workers(
    small, tmp_path, overrides
):
    def metrics(cache, *more):
        recent.clear()
        name, *rest = overrides
        return timeless(run(tmp_path, *small[name], *rest, f"cache={tmp_path / cache}", *more))

    first = metrics("a", "workers=1")
    assert metrics("a", "workers=3") == metrics("b", "workers=3") == first
    assert metrics("a", "seed=1") != first


def test_a_saved_config_runs_again(small, tmp_path):
    first = run(
        tmp_path, *small["oxford"], "selector=graph", "selector.gamma=5", "selector@then=anms"
    )
    saved = f"experiment={first.folder / 'config.yaml'}"
    again = keysieve.evaluate(saved, mlflow=False)
    assert (again.config, timeless(again)) == (first.config, timeless(first))
    assert keysieve.evaluate(saved, "selector=all", mlflow=False).config["selector"] == {
        "name": "all"
    }


def test_a_changed_image_or_option_and_a_damaged_entry_are_computed_again(tmp_path):
    root = sequences(tmp_path / "vgg")
    arguments = "dataset=vgg", f"dataset.root={root}", "selector=fs", "controls=[]"
    first = run(tmp_path, *arguments)
    assert run(tmp_path, *arguments).provenance["computed"] == {}
    assert run(tmp_path, *arguments, "selector.share=0.5").provenance["computed"]["selection"] == 2

    damaged = sorted((tmp_path / "cache/features").glob("*/*"))[:3]
    content = bytearray(damaged[0].read_bytes())
    content[-10] ^= 1
    for path, broken in zip(damaged, (content, b"", content[:500]), strict=True):
        path.write_bytes(broken)
    recent.clear()
    healed = run(tmp_path, *arguments)
    assert (healed.provenance["computed"], timeless(healed)) == ({"features": 3}, timeless(first))

    shutil.copy(root / "s1/img2.png", root / "s0/img2.png")
    changed = run(tmp_path, *arguments)
    assert changed.benchmark != first.benchmark
    assert changed.metrics["precision"] < first.metrics["precision"]


def test_unreadable_images_are_listed_at_once_and_skipped_only_on_request(tmp_path):
    root = landmarks(tmp_path / "oxford")
    arguments = "dataset=oxford", f"dataset.root={root}"
    whole = run(tmp_path, *arguments)
    (root / "images/stray.jpg").write_text("<html>Not found</html>")
    unnamed = run(tmp_path, *arguments)
    assert "stray.jpg" in unnamed.warnings[0]
    assert unnamed.metrics["map"] == whole.metrics["map"]

    (root / "images/place0_1.jpg").unlink()
    cut = root / "images/place3_2.jpg"
    cut.write_bytes(cut.read_bytes()[:3000])
    with pytest.raises(KeysieveError, match=r"(?s)place0_1.*place3_2.*skip_unreadable=true"):
        run(tmp_path, *arguments)
    partial = run(tmp_path, *arguments, "skip_unreadable=true")
    assert len(partial.provenance["dataset"]["skipped"]) == 3
    assert partial.benchmark != whole.benchmark


def test_names_that_are_not_text_are_scored_and_reported(tmp_path):
    if sys.platform != "linux":
        pytest.skip("other systems refuse such names")
    from keysieve.report import sections_of, write_report

    folder = objects(tmp_path / "objects")
    save(folder / "0" / "caf\udce9 =1+1.png", picture(0, 180))
    result = run(
        tmp_path, "dataset=folder", f"dataset.root={folder}", "pictures=9", "save_rankings=true"
    )
    write_report(sections_of([Result.load(result.folder)]), [], tmp_path / "report.html")
    assert len(result.items()) == len(list((result.folder / "rankings").iterdir())) == 7


@pytest.mark.parametrize(
    ("returned", "reason"),
    [
        (lambda n: np.arange(n + 1), "indices from 0 to"),
        (lambda n: np.array([-1]), "indices from -1"),
        (lambda n: np.array([0, 0]), "more than once"),
        (lambda n: np.ones(n, bool), "flatnonzero"),
        (lambda n: np.zeros(n), "integer indices"),
        (lambda n: None, "integer indices"),
    ],
)
def test_bad_indices_name_the_plugin_and_the_image(small, tmp_path, register, returned, reason):
    @dataclass
    class Bad(Selector):
        name: ClassVar[str] = "bad"

        def select(self, features, context):
            return returned(len(features))

    register(Bad)
    with pytest.raises(KeysieveError, match=rf"selector=bad on s\d/img1.png: .*{reason}"):
        run(tmp_path, *small["vgg"], "selector=bad")


def test_nan_descriptors_name_the_plugin_and_the_image(small, tmp_path, register):
    @dataclass
    class Faulty(registry().find("detector", "kaze")):
        name: ClassVar[str] = "faulty"

        def detect(self, image):
            features = super().detect(image)
            features.descriptors[0, 0] = np.nan
            return features

    register(Faulty)
    with pytest.raises(KeysieveError, match=r"detector=faulty on s0/img1.png: NaN .* descriptors"):
        run(tmp_path, *small["vgg"], "detector=faulty")


def test_a_run_never_holds_the_features_of_all_images(small, tmp_path, monkeypatch):
    held, most, detected = [0], [0], Workspace.detected

    def release():
        held[0] -= 1

    def counted(self, photo):
        entry = CacheEntry.of(detected(self, photo), 0.001)
        weakref.finalize(entry, release)
        held[0] += 1
        most[0] = max(most[0], held[0])
        return entry

    monkeypatch.setattr(Workspace, "detected", counted)
    run(tmp_path, *small["oxford"], "selector=strongest", "workers=1")
    assert 0 < most[0] <= 4  # Of 20.
