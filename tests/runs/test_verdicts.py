"""What a run and its report claim, where a claim could mislead."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np
import pytest

import keysieve
from fake_runs import write_run
from keysieve import KeysieveError, Result
from keysieve.api import Selection, Selector
from keysieve.report.answer import answer
from keysieve.report.benchmarks import split
from keysieve.report.leaderboard import leaderboard
from keysieve.runs.results import find_runs
from runs import finish, landmarks, run, sequences, start
from users import objects, picture, save


def texture(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (30, 30), np.uint8)
    return cv2.resize(coarse, (160, 160), interpolation=cv2.INTER_CUBIC)


def test_five_objects_that_tie_do_not_show_that_nothing_is_lost(tmp_path):
    data = "dataset=folder", f"dataset.root={objects(tmp_path / 'photos', 5)}"
    thinned = run(tmp_path, *data, "selector=strongest", "budget=0.9")
    assert thinned.metrics["map_vs_all"] == 0
    assert thinned.metrics["map_vs_all_low"] < -0.05
    assert answer(split([thinned])[0]).status == "try"
    assert thinned.metrics["map_vs_strongest_low"] == thinned.metrics["map_vs_strongest_high"] == 0
    whole = run(tmp_path, *data)
    assert whole.metrics["map_vs_all_low"] == whole.metrics["map_vs_all_high"] == 0
    assert not whole.warnings


@pytest.mark.parametrize("dataset", ["ukbench", "folder", "vgg"])
def test_a_benchmark_at_chance_gets_a_warning_and_no_recommendation(tmp_path, dataset):
    root = tmp_path / "data"
    if dataset == "vgg":
        for number, path in enumerate(sorted(sequences(root, 5).glob("*/*.png"))):
            save(path, texture(number))
    else:
        for number in range(48):
            save(root / f"{number // 4}/ukbench{number:05}.png", texture(number))
    data = f"dataset={dataset}", f"dataset.root={root}"
    results = [run(tmp_path, *data, "selector=strongest", f"budget={b}") for b in (0.1, 1.0)]
    assert all("can't tell selectors apart" in result.warnings[0] for result in results)
    [benchmark] = split(results)
    assert answer(benchmark).headline.startswith("No recommendation")
    assert not any(
        cell.badges
        for cell in leaderboard(benchmark, answer(benchmark)).columns[0].cells
        if cell.badges != ["new"]
    )


def test_a_selector_at_chance_says_nothing_of_its_benchmark(small, tmp_path):
    assert not run(tmp_path, *small["oxford"], "budget=0").warnings


def test_chance_by_hand():
    from keysieve_plugins.metrics.average_precision import ap_by_chance

    # One positive among three images scores 1, 1/4 or 1/6.
    scores = [1, 1 / 4, 1 / 6]
    assert ap_by_chance(1, 3) == pytest.approx((np.mean(scores), np.std(scores)), abs=0.06)
    assert ap_by_chance(4, 4) == (1, 0)


def test_a_run_that_is_shown_to_be_worse_is_not_called_lossless(tmp_path):
    [benchmark] = split([write_run(tmp_path, "a", budget=0.1, loss=0.008, groups=200)])
    assert answer(benchmark).headline == "Use graph, 10%: it loses at most 0.02"
    assert "likely change is \N{MINUS SIGN}0.008" in answer(benchmark).lines["Accuracy"]


def test_a_control_that_keeps_fewer_points_is_not_said_to_keep_as_many(small, tmp_path):
    data = *small["warped"], "controls=[all,fs,random]"
    result = run(tmp_path, *data, "selector=strongest", "budget=0.6")
    theirs, own = (m["keypoints_kept"] for m in (result.controls["fs"], result.metrics))
    counts = f"keeps {theirs:.0f} points an image against {own:.0f}"
    assert counts in result.warnings[0]
    [benchmark] = split([result])
    equal, _, unequal = answer(benchmark).lines["Rivals"].partition(". It is")
    assert "as many points" in equal and "fs" not in equal
    assert "fs (stand-in)" in unequal and unequal.endswith(f", which {counts}.")
    assert "as many points" not in leaderboard(benchmark, answer(benchmark)).caption

    assert not run(tmp_path, *data, "selector=strongest", "budget=0.1").warnings
    assert run(tmp_path, *data).controls["fs"] == result.controls["fs"]


PLUGIN = """
from dataclasses import dataclass
from keysieve.api import Selector

@dataclass
class Mine(Selector):
    name = "mine"

    def select(self, features, context):
        return features.strongest_first()[:%d]
"""


def test_runs_of_a_rewritten_plugin_get_rows_of_their_own(small, tmp_path):
    arguments = "-m", "--plugin", "mine.py", *small["vgg"], "selector=mine,fs", "pictures=0"
    for count, seeds in ((30, "1,2"), (60, "0")):
        (tmp_path / "mine.py").write_text(PLUGIN % count)
        finish(start(*arguments, f"seed={seeds}", cwd=tmp_path))
    [benchmark] = split(map(Result.load, find_runs([tmp_path / "outputs"])))
    rows = {benchmark.label(entry): entry for entry in benchmark.entries}
    assert {label: len(entry.runs) for label, entry in rows.items()} == {
        "fs (stand-in)": 3,
        "mine, selector version=1": 2,
        "mine, selector version=2": 1,
    }
    assert rows["mine, selector version=2"].metrics["keypoints_kept"] == 60


def test_runs_whose_files_were_replaced_get_rows_of_their_own(shell, small):
    results = []
    for seed, options in enumerate([["selector=graph"], ["selector=graph", "seed=1"]]):
        arguments = objects(Path("photos"), 2), *options, "save_selector=s.sieve", "--overwrite"
        shell("select", *arguments, "--to", "kept.npz")
        results.append(run("outputs", *small["vgg"], "load_selector=s.sieve", f"seed={seed}"))
    assert len(split(results)[0].entries) == 2


@pytest.mark.parametrize("dataset", ["vgg", "warped"])
def test_a_saved_selector_is_not_scored_on_the_images_that_it_learnt_from(shell, small, dataset):
    root = small[dataset][1].removeprefix("dataset.root=")
    shell("select", root, "selector=useful", "save_selector=folder.sieve", "--to", "kept.npz")
    run("outputs", *small[dataset], "selector=useful", "save_selector=run.sieve")
    for file in ("folder.sieve", "run.sieve"):
        assert "learnt from" in shell.refuses(*small[dataset], f"load_selector={file}")
    other = "dataset=warped", f"dataset.root={save(Path('other/a.png'), picture(6)).parent}"
    assert run("outputs", *other, "load_selector=run.sieve").metrics["correct_matches"] > 0


def test_a_reference_that_is_also_a_target_trains_nothing(tmp_path):
    root = landmarks(tmp_path / "oxford")
    for grade in ("good", "ok", "junk"):
        shutil.copy(root / f"gt/place0_1_{grade}.txt", root / f"gt/place0_2_{grade}.txt")
    (root / "gt/place0_2_query.txt").write_text("place0_1 20 10 180 120\n")
    data = "dataset=oxford", f"dataset.root={root}", "dataset.protocol=pairs"
    [about] = run(tmp_path, *data, "selector=graph").provenance["fitted_on"].values()
    assert about["images"] == 4


@dataclass
class LeftHalf(Selector):
    """A filter as an author would write it, with a weight for each point."""

    name: ClassVar[str] = "left_half"

    def gives_weights(self):
        return True

    def select(self, features, context):
        rows = np.flatnonzero(features.xy[:, 0] < 128)
        return Selection(rows, features.xy[rows, 0])


@dataclass
class LeftToRight(Selector):
    name: ClassVar[str] = "left_to_right"

    def select(self, features, context):
        return np.argsort(features.xy[:, 0] - 1e-3 * features.xy[:, 1])[:100]


@pytest.mark.parametrize("ranker", ["anms", "largest", "random"])
@pytest.mark.parametrize("filter", ["uniqueness", "stability", "graph", "fs", "all", LeftHalf()])
def test_a_filter_keeps_the_order_of_the_ranking_before_it(ranker, filter):
    features = keysieve.detect(picture(0))
    ranking = keysieve.select(features, ranker, budget=1.0).indices
    passed = keysieve.select(features, [ranker, filter], budget=1.0).indices
    assert len(passed) > 20
    assert passed.tolist() == [row for row in ranking if row in passed]
    best = keysieve.select(features, [ranker, filter], budget=20)
    assert best.indices.tolist() == passed[:20].tolist()
    assert best.weights is None or np.array_equal(best.weights, best.xy[:, 0])


def test_a_filter_comes_first_by_response_and_an_order_of_its_own_stays():
    features = keysieve.detect(picture(0))
    strongest = [row for row in features.strongest_first() if features.xy[row, 0] < 128]
    assert keysieve.select(features, LeftHalf(), budget=9).indices.tolist() == strongest[:9]
    for chain in ([LeftToRight()], ["anms", LeftToRight()]):
        assert (np.diff(keysieve.select(features, chain, budget=30).xy[:, 0]) > -0.3).all()


@pytest.mark.parametrize("copy", ["1/copy.png", "loose.png", "../extra/copy.png"])
def test_one_picture_under_two_labels_is_refused(tmp_path, copy):
    root = objects(tmp_path / "photos")
    save(tmp_path / "extra/other.png", picture(5))
    shutil.copy(root / "0/a.png", root / copy)
    data = "dataset=folder", f"dataset.root={root}", f"dataset.distractors={tmp_path / 'extra'}"
    with pytest.raises(KeysieveError, match=rf"(?s)same picture.*0/a.png and .*{Path(copy).name}"):
        run(tmp_path, *data)


def test_distractors_that_hold_the_sources_of_views_are_refused(small, tmp_path):
    shutil.copytree(small["views"][1].removeprefix("dataset.root="), tmp_path / "extra")
    with pytest.raises(KeysieveError, match="same picture"):
        run(tmp_path, *small["views"], f"dataset.distractors={tmp_path / 'extra'}")


def test_a_query_does_not_find_its_own_copy(tmp_path):
    root = objects(tmp_path / "photos")
    data = "dataset=folder", f"dataset.root={root}", "selector=random", "budget=2"
    clean = run(tmp_path, *data)
    shutil.copy(root / "0/a.png", root / "0/copy of a.png")
    copied = run(tmp_path, *data)
    assert (copied.benchmark, copied.metrics["map"]) == (clean.benchmark, clean.metrics["map"])
    assert "copy of a.png" in copied.warnings[0]


def test_copies_in_a_published_set_are_scored_as_labelled(tmp_path):
    root = landmarks(tmp_path / "oxford")
    shutil.copy(root / "images/place0_1.jpg", root / "images/street.jpg")
    result = run(tmp_path, "dataset=oxford", f"dataset.root={root}")
    assert "place0_1.jpg and images/street.jpg" in result.warnings[0]
    assert result.provenance["dataset"]["images"] == 21


@pytest.mark.parametrize("box", ["500 500 600 600", "40 20 360 240", "-90 10 50 50"])
@pytest.mark.parametrize("crop", ["true", "false"])
def test_a_box_outside_its_image_is_refused(tmp_path, box, crop):
    root = landmarks(tmp_path / "oxford")
    (root / "gt/place0_1_query.txt").write_text(f"place0_0 {box}\n")
    with pytest.raises(KeysieveError, match=r"place0_1 .* outside images/place0_0.jpg.*200 x 200"):
        run(tmp_path, "dataset=oxford", f"dataset.root={root}", f"dataset.crop_queries={crop}")
