"""`keysieve.Index`: changes cost little, touch nothing else, and lose nothing."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest

import keysieve
from keysieve import Index, KeysieveError
from keysieve.api import Reducer, make_plugin
from keysieve.apply.index import building
from keysieve.stages import training_set
from keysieve.storage.archives import packed, unpacked
from users import objects, picture, python, save, turned


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = objects(tmp_path_factory.mktemp("index") / "photos", 4)
    save(folder / "wide.png", np.hstack([picture(4)[:170], picture(5)[:170]]))
    Index.build(folder).save(folder.with_suffix(".index"))
    return folder


@pytest.fixture
def path(built, tmp_path):
    return Path(shutil.copy(built.with_suffix(".index"), tmp_path))


def view(number, degrees=-15):
    return turned(picture(number), degrees)[0]


def images(hits):
    return sorted(hit.image for hit in hits)


def test_a_file_an_array_and_features_are_searched_alike(path, tmp_path):
    index, grey = Index.load(path), view(1)[..., 1].copy()
    hits = index.search(save(tmp_path / "query.png", grey))
    assert images(hits) == ["1/a.png", "1/b.png"]
    assert index.search(grey) == index.search(keysieve.detect(grey)) == hits
    assert index.search([picture(7), grey]) == [[], hits]
    nearest = index.search(grey, 20, nearest=True)
    assert nearest[:2] == hits and len(nearest) == len(index) == 9
    assert [hit.score for hit in nearest] == sorted((hit.score for hit in nearest), reverse=True)
    with pytest.raises(KeysieveError, match="Name the detector"):
        index.search(keysieve.detect(grey, "orb"))


def test_a_change_trains_nothing_and_leaves_other_results_alone(path, built, monkeypatch):
    index, thinned, thin = Index.load(path), [], building.thin
    before = index.search(view(1))
    monkeypatch.setattr(training_set, "kmeans", None)
    monkeypatch.setattr(building, "thin", lambda *a: thinned.extend(a[2]) or thin(*a))
    assert index.add({"new": picture(6), "0/c": view(0, 20)}) == (["new", "0/c"], [], [])
    assert {each.photo.id for each in thinned} == {"new", "0/c", "0/a.png", "0/b.png"}
    assert index.remove(["2/a.png", built / "2/b.png"]).removed == ["2/a.png", "2/b.png"]
    index.save()
    for each in (index, Index.load(path)):
        assert each.search(view(1)) == before
        assert images(each.search(view(6))) == ["new"] and each.search(view(2)) == []

    thinned.clear()
    assert index.add(built / "1/a.png") == ([], [], [])
    assert index.add({"twin": built / "1/a.png"}).added == ["twin"] and not thinned
    assert index.update() == (["2/a.png", "2/b.png"], [], []) and "new" in index
    with pytest.raises(KeysieveError, match="no image nowhere"):
        index.remove(["new", "nowhere"])
    index.remove(list(index))
    index.save()
    assert Index.load(path).search(view(1)) == []
    index.add({"first": picture(1)})
    assert images(index.search(view(1))) == ["first"]


def test_a_new_photograph_confirms_points_of_an_old_one(path):
    def on_the_right():
        entry = index._contents.entries["wide.png"]
        return np.count_nonzero(entry.points.geometry[:, 0].real > 0.5), entry.kept

    index = Index.load(path)
    before, kept = on_the_right()
    index.add({"right": view(5, 8), "again": view(5, -8)})
    assert on_the_right()[0] > before + kept / 8 and on_the_right()[1] == kept


@pytest.mark.parametrize(
    "options",
    [
        {"selector": "anms", "budget": 60, "encoder": "vlad", "reducer": "pca"},
        {"selector": "graph", "encoder": "bow", "reducer": "pca", "rerank": 0},
        {"selector": "strongest", "encoder": "rootsift", "detector": "orb"},
    ],
)
def test_an_image_that_is_added_again_is_as_it_was_built(built, tmp_path, options):
    index = Index.build(built, **options)
    before = index.search(view(1), 9, nearest=True)
    index.remove("1/a.png")
    index.save(tmp_path / "index")
    index = Index.load(tmp_path / "index")
    index.add(built / "1/a.png")
    after = {hit.image: hit.score for hit in index.search(view(1), 9, nearest=True)}
    assert after == pytest.approx({hit.image: hit.score for hit in before}, abs=1e-5)


def test_it_says_when_it_has_outgrown_its_vocabulary(capsys):
    index = Index.build({"a": picture(0), "b": view(0)}, "tracks")
    index.add({"c": picture(0, 200)})
    assert not index.is_outgrown and not capsys.readouterr().err
    index.add({str(number): picture(number) for number in range(1, 6)})
    assert index.is_outgrown and "outgrown" in capsys.readouterr().err


def test_writers_keep_each_others_changes_and_searches_go_on(path):
    def write(number):
        index = writers[number - 5]
        index.add({f"new {number}": picture(number), f"0/{number}": view(0, number)})
        index.remove(f"{number - 5}/b.png")
        index.save()

    threads = cv2.getNumThreads()
    writers, reader = [Index.load(path) for _ in range(3)], Index.load(path)
    with ThreadPoolExecutor(3) as pool:
        work, query = [pool.submit(write, number) for number in (5, 6, 7)], keysieve.detect(view(3))
        while not all(each.done() for each in work):
            for index in (Index.load(path), writers[0]):
                assert images(index.search(query)) == ["3/a.png", "3/b.png"]
    assert [each.result() for each in work] == [None] * 3 and cv2.getNumThreads() == threads
    gained = {f"{prefix}{number}" for prefix in ("new ", "0/") for number in (5, 6, 7)}
    assert set(Index.load(path)) == set(reader) - {"0/b.png", "1/b.png", "2/b.png"} | gained

    Index.build({"other": picture(0)}, "all").save(path)
    with pytest.raises(KeysieveError, match="built anew"):
        reader.save()
    assert list(Index.load(path)) == ["other"]


def test_a_kill_while_saving_loses_nothing(path, tmp_path):
    before = path.read_bytes()
    script = f"""import os, keysieve
index = keysieve.Index.load({str(path)!r})
index.remove("0/a.png")
os.fsync = lambda _: os.kill(os.getpid(), 9)
index.save()"""
    python("-c", script, cwd=tmp_path, status=-signal.SIGKILL)
    assert path.read_bytes() == before
    (index := Index.load(path)).remove("1/a.png")
    index.save()
    assert len(Index.load(path)) == 8


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: Index.build([]), "at least one"),
        (lambda _: Index.build([picture(0)]), "Name arrays"),
        (
            lambda _: Index.build({"a": picture(0)}, reducer=make_plugin(Reducer, "pca")),
            "one vector",
        ),
        (lambda _: Index.build({"a": picture(0)}, rerank=-1), "rerank"),
        (lambda index: index.add({"a": None}), "numpy array"),
        (lambda index: index.add(["missing.jpg"]), "missing.jpg"),
        (lambda index: index.search(picture(0), 0), "at least 1"),
    ],
)
def test_refusals_change_nothing(path, call, message):
    index = Index.load(path)
    with pytest.raises(KeysieveError, match=message):
        call(index)
    assert len(index) == 9


def test_records_of_any_shape_survive_packing():
    records = [{}, {"a": np.arange(3, dtype="u1"), "b": np.eye(2).T[:, :1], "c": None}]
    records.append({"a": np.empty((0, 2), np.complex64), "d": np.array(2.5), "c": [1]})
    np.testing.assert_equal([*unpacked(packed(records))], records)


def test_real_buildings_are_found_and_absent_ones_are_not(real_data):
    folders = sorted((real_data / "stockholm").iterdir())[20:32]
    index = Index.build([path for each in folders[:8] for path in each.glob("*_[12].jpg")])
    found = [index.search(next(each.glob("*_t1.jpg")), 1) for each in folders]
    places = [Path(hits[0].image).parent if hits else None for hits in found]
    assert sum(place == folder for place, folder in zip(places, folders, strict=True)) >= 7
    assert places[8:] == [None] * 4
