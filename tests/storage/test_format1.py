"""Files that users have kept must go on opening. Never write those in format1/ again."""

import csv
import json
import shutil
from pathlib import Path

import cv2
import pytest

import keysieve
from keysieve.runs.results import Result
from users import picture, save, turned

FILES = Path(__file__).parent / "format1"


def test_a_result_opens_whole():
    stored = json.loads((FILES / "run/result.json").read_text())
    result = Result.load(FILES / "run")
    for name in stored.keys() - {"format", "provenance"}:
        assert getattr(result, name) == stored[name], name
    assert stored["provenance"].items() <= result.provenance.items()
    with (FILES / "run/items.csv").open(encoding="utf-8-sig") as file:
        rows = [*csv.DictReader(file)]
    assert len(rows) == 3
    for row, read in zip(rows, result.items(), strict=True):
        assert read == {k: v if k in ("item", "group") else float(v) for k, v in row.items()}


def test_a_result_is_reported_with_its_labels(shell):
    shell("report", FILES / "run", "--to", "old.html")
    score = Result.load(FILES / "run").metrics["homography_auc_10px"]
    assert f"{score:.3f} in homography AUC at 10 px" in Path("old.html").read_text()


# The figures below are what the release that wrote the files gave for them.


def test_a_selector_keeps_the_same_points():
    found = cv2.SIFT_create().detectAndCompute(picture(0), None)
    kept = keysieve.select(found, FILES / "graph.sieve", image=picture(0))
    figures = len(kept), kept.indices.sum(), kept.weights.sum()
    assert figures == pytest.approx((257, 63771, -65.59), rel=0.03)


def test_a_saved_useful_keeps_the_same_points():
    found = cv2.SIFT_create().detectAndCompute(turned(picture(0, 160), -8)[0], None)
    kept = keysieve.select(found, FILES / "useful.sieve", budget=12)
    assert kept.indices.tolist() == [253, 153, 182, 223, 95, 212, 39, 100, 247, 140, 207, 142]


@pytest.mark.parametrize(
    ("number", "scores"),
    [(0, [14.13, 4.37, 10.47]), (1, [5.41, 46.06, 3.64]), (2, [8.27, 6.5, 84.37])],
)
def test_an_index_gives_the_same_scores_also_when_saved_again(number, scores, tmp_path):
    keysieve.Index.load(FILES / "photos.index").save(tmp_path / "copy")
    for path in (FILES / "photos.index", tmp_path / "copy"):
        found = keysieve.Index.load(path).search(turned(picture(number))[0], nearest=True)
        hits = {hit.image: 1e4 * (hit.score - (hit.inliers or 0)) for hit in found}
        assert hits == pytest.approx({f"{n}.png": s for n, s in enumerate(scores)}, rel=0.05)


def test_an_index_is_searched_by_the_command_and_is_never_half_updated(shell):
    shutil.copy(FILES / "photos.index", "old.index")
    save(Path("photos/query.png"), turned(picture(1))[0])
    assert "\t1.png\t" in shell("search", "photos/query.png", "--index", "old.index", "--top", 1)
    assert "--overwrite" in shell.refuses("index", "photos", "--to", "old.index", "--update")
    assert Path("old.index").read_bytes() == (FILES / "photos.index").read_bytes()
