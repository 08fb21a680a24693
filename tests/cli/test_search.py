"""`keysieve index` and `keysieve search`."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from keysieve.storage.archives import load_archive, save_archive
from users import objects, picture, save, turned


def names(printed):
    return [line.split("\t")[2] for line in printed.splitlines() if "\t" in line]


def search(shell, *arguments):
    return names(shell("search", "query.png", "--index", "photos.index", *arguments))


@pytest.fixture
def photos(shell):
    objects(Path("photos"), 4)
    save(Path("photos/blank.png"), np.zeros((20, 20), np.uint8))
    save(Path("query.png"), turned(picture(2), -20)[0])


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["selector=anms", "budget=0.5", "rerank=9"],
        ["selector=graph", "encoder=bow", "rerank=4", "max_size=200"],
        ["selector=all", "encoder=vlad", "reducer=pca"],
        ["selector=strongest", "detector=orb"],
    ],
)
def test_the_file_alone_finds_the_object(shell, photos, overrides):
    shell("index", "photos", *overrides, "--to", "photos.index")
    shutil.rmtree("photos"), shutil.rmtree("outputs")
    assert sorted(search(shell, "--top", 2)) == ["2/a.png", "2/b.png"]
    assert len(search(shell, "--top", 100)) == 9
    with np.load("photos.index", allow_pickle=False) as arrays:
        assert all(array.dtype.kind in "uifc" for array in arrays.values())


def test_the_budget_thins_the_index(shell, photos):
    postings = []
    for budget in (10, 1000):
        arguments = "selector=strongest", f"budget={budget}", "--overwrite"
        shell("index", "photos", *arguments, "--to", "photos.index")
        postings.append(len(load_archive(Path("photos.index"), "index", 1)["index.codes.images"]))
    assert postings[0] <= 8 * 10 < postings[1] / 5


def test_a_box_chooses_the_object_and_matches_are_drawn(shell, photos):
    shell("index", "photos", "selector=all", "--to", "photos.index")
    save(Path("query.png"), np.hstack([picture(0), picture(1)]))
    assert search(shell, "--box", 0, 0, 255, 255)[0].startswith("0/")
    assert search(shell, "--box", 256, 0, 511, 255, "--draw", "a.png")[0].startswith("1/")
    query = "search", "query.png", "--index", "photos.index"
    assert "exists already" in shell.refuses(*query, "--draw", "query.png")
    assert "no keypoints" in shell.refuses(*query, "--box", 900, 900, 999, 999)
    assert "RIGHT BOTTOM" in shell.refuses(*query, "--box", 256, 0, 100, 100)

    Path("photos").rename("moved")
    assert "--folder" in shell(*query, "--draw", "b.png")
    search(shell, "--box", 256, 0, 511, 255, "--draw", "c.png", "--folder", "moved")
    np.testing.assert_array_equal(cv2.imread("a.png"), cv2.imread("c.png"))


def test_one_photograph_is_enough(shell):
    save(Path("photos/a.png"), picture(2)), save(Path("query.png"), picture(2))
    shell("index", "photos", "selector=strongest", "--to", "photos.index")
    assert search(shell) == ["a.png"]


def test_refusals(shell, photos):
    index, query = ("index", "photos", "selector=all"), ("search", "query.png", "--index")
    assert "exists already" in shell.refuses(*index, "--to", "query.png")
    assert "no effect" in shell.refuses(*index, "apply_to=both", "--to", "i")
    assert "new image" in shell.refuses(*index, "detector=imported", "--to", "i")
    assert "not a keysieve index" in shell.refuses(*query, "query.png")
    for version, message in [(2, "upgrade keysieve"), (1, "is damaged")]:
        save_archive(Path("other"), "index", version, {})
        assert message in shell.refuses(*query, "other")
    for name in ("x.jpg", "y.jpg"):
        Path("photos", name).write_text("text")
    message = shell.refuses(*index, "--to", "i")
    assert "x.jpg" in message and "y.jpg" in message
    assert not Path("i").exists()
