"""A user's own task, metric or matcher, in one file, gets all that the built-in ones get."""

import csv
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from keysieve import Result
from keysieve.report.benchmarks import split
from keysieve.runs.results import find_runs
from keysieve.tracking.store import LocalStore
from runs import photographs

HEADER = """
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keysieve.api import *
"""

GAP = """
@dataclass
class Gap(Task):
    name = "gap"
    data = MatchingData
    primary = "gap_px"

    def predict(self, pair, context):
        return {"xy": context.stored(pair.reference).xy}


@dataclass
class GapPx(Metric):
    '''How far the middle of the image is from the nearest kept point.'''

    name = "gap_px"
    tasks = ("gap",)
    unit = "px"
    higher_is_better = False

    def score(self, prediction, pair, context):
        middle = np.divide(context.stored(pair.reference).image_size, 2)
        return np.linalg.norm(prediction["xy"] - middle, axis=1).min()


@dataclass
class Radial(Selector):
    name = "radial"
    ranks_only = True
    outwards: bool = True

    def select(self, features, context):
        distances = np.linalg.norm(features.xy - np.divide(features.image_size, 2), axis=1)
        return np.argsort(distances if self.outwards else -distances)
"""


@pytest.fixture(scope="module")
def warped(tmp_path_factory):
    root = tmp_path_factory.mktemp("own")
    return f"dataset.root={photographs(root / 'photos', 8)}", "dataset.views=1", "pictures=0"


def plugin(text):
    sys.modules.pop("mine", None)  # Another test's.
    Path("mine.py").write_text(HEADER + text)
    return "--plugin", "mine.py"


def results():
    return sorted(map(Result.load, find_runs([Path("outputs")])), key=lambda run: run.started)


def test_a_lower_is_better_task_is_judged_sorted_and_mirrored(shell, warped):
    from mlflow import MlflowClient

    sweep = "task=gap", "selector=radial", "selector.outwards=false,true", "budget=0.05"
    printed = shell("-m", *plugin(GAP), *warped, *sweep)
    far, near = results()
    assert near.metrics["gap_px"] == near.controls["all"]["gap_px"] < far.metrics["gap_px"] / 5
    assert (near.verdicts["random"], far.verdicts["random"]) == ("better", "worse")
    assert near.metrics["gap_px_vs_random_high"] < 0 < far.metrics["gap_px_vs_random_low"]
    assert "gap px (lower is better)" in printed

    [benchmark] = split([far, near])
    assert [entry.runs[0].id for entry in benchmark.entries] == [near.id, far.id]
    assert not benchmark.baseline.is_within(benchmark.entries[1])

    client = MlflowClient(LocalStore(Path("outputs").absolute()).uri)
    [experiment] = [e for e in client.search_experiments() if "(gap" in e.name]
    assert '"orderByAsc\\": true' in "".join(experiment.tags.values())
    [run] = client.search_runs([experiment.experiment_id], "tags.verdict_vs_random = 'better'")
    assert run.data.metrics["gap_px_vs_random_low"] == near.metrics["gap_px_vs_random_low"]

    Path("mine.py").unlink()  # The report must read without the plugin.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KEYSIEVE_PLUGINS", "")
        shell("report", "--export", "paper")
    assert "(lower is better)" in Path("outputs/report.html").read_text()
    with next(Path("paper").glob("*eaderboard.csv")).open(encoding="utf-8-sig") as file:
        scores = [float(v) for row in csv.DictReader(file) for k, v in row.items() if k == "gap_px"]
    assert scores == [near.metrics["gap_px"], far.metrics["gap_px"]]


def test_a_new_metric_meets_the_saved_predictions(shell, warped):
    run = *warped, "selector=anms", "budget=0.2"
    shell(*run, "save_matches=true")
    metric = """
@dataclass
class Outliers(Metric):
    name = "outliers"
    tasks = ("matching",)
    higher_is_better = False

    def score(self, prediction, pair, context):
        return np.count_nonzero(~prediction["inliers"])
"""
    assert "Difference in outliers (lower is better)" in shell(*plugin(metric), *run)
    first, second = results()
    assert set(second.provenance["computed"]) == {"scores"}
    assert second.primary == first.primary and "outliers_vs_strongest_low" in second.metrics
    matches = np.load(first.folder / "matches.npz")
    for row in second.items():
        assert len(matches[f"{row['item']}/reference_xy"]) == row["matches"]
        assert row["outliers"] == pytest.approx(row["matches"] * (1 - row["inlier_ratio"]))

    shell(*plugin(metric), *run, "metric=outliers")
    assert results()[2].primary == "outliers" and results()[2].benchmark != first.benchmark


def test_a_matcher_is_set_up_once_unbilled_and_sees_the_images(shell, warped, tmp_path_factory):
    log = tmp_path_factory.mktemp("setups") / "devices.log"
    matcher = f"""
@dataclass
class Peeking(ImageMatcher):
    name = "peeking"

    def setup(self, device):
        time.sleep(1)
        self.inner = make_plugin(Matcher, "exact")
        with Path({str(log.parent)!r}, "devices" + ".log").open("a") as file:
            print(device, file=file)

    def match_images(self, reference, target, images, rng):
        rows = self.inner.match(reference, target, rng).indices
        x, y = reference.xy[rows[:, 0]].round().astype(int).T
        return rows, images[0][y, x]
"""
    start = time.perf_counter()
    shell(*plugin(matcher), *warped, "matcher=peeking", "device=cuda:7", "save_matches=true")
    [result] = results()
    assert log.read_text() == "cuda:7\n" and time.perf_counter() - start > 1
    assert result.metrics["time_match_s"] < 0.5 and result.metrics["precision"] > 0.5
    matches, item = np.load(result.folder / "matches.npz"), "0.png -> 0.png#view1"
    x, y = matches[f"{item}/reference_xy"].round().astype(int).T
    grey = cv2.imread(warped[0].partition("=")[2] + "/0.png", cv2.IMREAD_GRAYSCALE)
    assert np.abs(matches[f"{item}/confidences"] - grey[y, x]).max() <= 1


@pytest.mark.parametrize(
    ("base", "method", "returned", "message"),
    [
        ("Matcher", "match", "[[0, 0]], [0.5], None", "(M, 2) integers, or Matches"),
        ("Matcher", "match", "{'matches': 1}", "(M, 2) integers, or Matches"),
        ("Selector", "select", "np.arange(3), np.ones(2)", "1-D array of integer indices"),
        ("Selector", "select", "None", "1-D array of integer indices"),
        ("Detector", "detect", "np.zeros((3, 2)), np.zeros((3, 8))", "Features"),
        ("Dataset", "load", "[]", "MatchingData"),
    ],
)
def test_a_wrong_return_value_names_the_contract(shell, warped, base, method, returned, message):
    text = f"""
@dataclass
class Wrong({base}):
    name = "wrong"

    def {method}(self, *given):
        return {returned}
"""
    options = warped if base != "Dataset" else ()
    printed = shell.refuses(*plugin(text), *options, f"{base.lower()}=wrong")
    assert f"{base.lower()}=wrong" in printed and message in printed
