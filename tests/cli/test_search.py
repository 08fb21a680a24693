"""`keysieve index` and `keysieve search`."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from keysieve.apply.index import file
from keysieve.storage.archives import save_archive
from users import objects, picture, save, turned


def names(printed):
    return [line.split("\t")[2] for line in printed.splitlines() if line[:1].isdigit()]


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
        ["selector=graph", "encoder=bow", "rerank=4", "max_size=240"],
        ["selector=all", "encoder=vlad", "reducer=pca"],
        ["selector=strongest", "detector=orb"],
    ],
)
def test_the_file_alone_finds_the_object(shell, photos, overrides):
    shell("index", "photos", *overrides, "--to", "photos.index")
    shutil.rmtree("photos"), shutil.rmtree("outputs")
    assert sorted(search(shell, "--top", 100)) == ["2/a.png", "2/b.png"]
    assert len(search(shell, "--top", 100, "--nearest")) == 9
    with np.load("photos.index", allow_pickle=False) as arrays:
        assert all(array.dtype.kind in "uifc" for array in arrays.values())


def test_the_budget_thins_the_index(shell, photos):
    postings = []
    for budget in (10, 1000):
        arguments = "selector=strongest", f"budget={budget}", "--overwrite"
        shell("index", "photos", *arguments, "--to", "photos.index")
        entries = file.read(Path("photos.index"), "cpu").contents.entries.values()
        postings.append(sum(len(entry.code["words"]) for entry in entries))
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
    for version, message in [(3, "upgrade keysieve"), (2, "is damaged")]:
        save_archive(Path("other"), "index", version, {})
        assert message in shell.refuses(*query, "other")
    for name in ("x.jpg", "y.jpg"):
        Path("photos", name).write_text("text")
    message = shell.refuses(*index, "--to", "i")
    assert "x.jpg" in message and "y.jpg" in message
    assert not Path("i").exists()


def test_several_queries_give_a_line_each_and_an_absent_object_no_match(shell, photos):
    shell("index", "photos", "--to", "photos.index")
    save(Path("absent.png"), picture(6))
    queries = "query.png", "absent.png", "photos/blank.png"
    printed = shell("search", *queries, "--index", "photos.index", "--json")
    found, absent, blank = map(json.loads, printed.splitlines())
    assert absent == {"query": "absent.png", "hits": []} and blank["hits"] == []
    first, second = found["hits"]
    assert list(first) == ["image", "score", "inliers"] and first["image"].startswith("2/")
    assert first["score"] > second["score"] > second["inliers"] > 8

    lines = shell("search", "gone.png", *queries[:2], "--index", "photos.index", status=1)
    rows = [line.split("\t") for line in lines.splitlines()]
    assert rows[0] == [
        "1",
        f"{first['score']:.5f}",
        first["image"],
        str(first["inliers"]),
        queries[0],
    ]
    assert rows[2] == ["no match", "absent.png"] and "gone.png" in rows[3][0]
    assert (
        shell("search", "absent.png", "--index", "photos.index", "--draw", "a.png") == "no match\n"
    )


def test_an_index_without_positions_says_that_it_cannot_verify(shell, photos):
    shell("index", "photos", "rerank=0", "--to", "photos.index")
    printed = shell("search", "query.png", "--index", "photos.index")
    assert "unverified" in printed and len(names(printed)) == 5


def test_update_follows_the_folder_and_keeps_the_options(shell, photos):
    index = "index", "photos", "--to", "photos.index", "--update"
    assert "kept" in shell(*index, "budget=0.5", "encoder=rootsift")
    written = Path("photos.index").stat().st_mtime_ns
    assert "0 added, 0 changed, 0 removed" in shell(*index, "budget=0.5", "selector=useful")
    assert Path("photos.index").stat().st_mtime_ns == written
    assert "built with budget=0.5" in shell.refuses(*index, "budget=0.1")
    assert "only to building" in shell.refuses(*index, "vocabulary.size=9")

    shutil.rmtree("photos/2")
    save(Path("photos/0/b.png"), picture(5)), save(Path("photos/new.png"), picture(6))
    Path("photos/bad.jpg").write_text("text")
    assert "bad.jpg" in shell.refuses(*index)
    assert Path("photos.index").stat().st_mtime_ns == written
    assert "1 added, 1 changed, 2 removed" in shell(*index, "skip_unreadable=true")
    assert "0 added" in shell(*index, "skip_unreadable=true")
    assert search(shell) == []
    for number, name in [(5, "0/b.png"), (6, "new.png")]:
        save(Path("query.png"), turned(picture(number))[0])
        assert search(shell) == [name]

    save(Path("other/a.png"), picture(7))
    assert "none of its" in shell.refuses("index", "other", *index[2:])
    Path("photos/bad.jpg").unlink(), Path("photos").rename("moved")
    assert "0 added, 0 changed, 0 removed" in shell("index", "moved", *index[2:])
    assert file.read(Path("photos.index"), "cpu").contents.folder == Path("moved").resolve()
