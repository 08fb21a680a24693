"""Collections with queries. Datasets list images without decoding them, so empty files do."""

import os
import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from keysieve.api import KeysieveError, Photo
from keysieve_plugins.datasets import (
    Folder,
    Holidays,
    Oxford,
    Paris,
    RevisitedOxford,
    RevisitedParis,
    UkBench,
)
from keysieve_plugins.datasets._broken import KNOWN_BROKEN
from keysieve_plugins.datasets._ground_truth import read_ground_truth
from keysieve_plugins.datasets._homographies import read_homography

NAMES = ["mill_01", "mill_02", "mill_03", "mill_04", "old_gate_01", "old_gate_02", "street_01"]
BOX = [1.5, 2, 30, 40]


def touch(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return str(root)


def write_lists(folder, name, **lists):
    folder.mkdir(exist_ok=True)
    for kind in ("query", "good", "ok", "junk"):
        (folder / f"{name}_{kind}.txt").write_bytes(lists.get(kind, "").encode())


@pytest.fixture
def town(tmp_path):
    root = tmp_path / "town"
    touch(root, [f"images/{name}.jpg" for name in NAMES])
    mill = {"good": "mill_01\nmill_02\n", "ok": "mill_03\n", "junk": "mill_04\n"}
    write_lists(root / "gt", "mill_1", query="oxc1_mill_01 1.5 2 30 40\n", **mill)
    gate = "old_gate_01\nold_gate_02"
    write_lists(root / "gt", "old_gate_1", query="old_gate_01 1.5 2 30 40", ok=gate)
    return root


def stems(ids):
    return sorted(name.rpartition("/")[2].removesuffix(".jpg") for name in ids)


def summary(data):
    return [
        (q.id, q.group, *stems([q.photo.id]), stems(q.positives), stems(q.junk), q.box)
        for q in data.queries
    ]


OFFICIAL = [
    ("mill_1", "mill", "mill_01", NAMES[:3], ["mill_04"], tuple(BOX)),
    ("old_gate_1", "old_gate", "old_gate_01", NAMES[4:6], [], tuple(BOX)),
]


@pytest.mark.parametrize("root", [".", "images"])
def test_text_ground_truth_in_or_beside_the_root(town, root):
    data = Oxford(str(town / root)).load(0)
    assert summary(data) == OFFICIAL
    assert stems(photo.id for photo in data.database) == NAMES


def test_text_ground_truth_as_windows_saves_it(town):
    write_lists(
        town / "gt",
        "mill_1",
        query="\ufeffImage;x1;y1;x2;y2\r\nOXC1_Mill_01;1,5;2;30;40\r\n",
        good="\ufeffGood images of query 1\r\n MILL_01 \r\n\r\nimages\\mill_02.JPG;;\r\n",
        ok='"mill_03"\r\n',
        junk="mill_04",
    )
    (town / "gt/mill_1_ok.txt").rename(town / "gt/Mill_1_OK.TXT")
    data = Oxford(str(town)).load(0)
    assert summary(data) == OFFICIAL
    assert "Good images of query 1" in data.warnings[0]


def indexed(first):
    lists = [{"ok": [0, 1, 2], "junk": [3]}, {"ok": [4, 5], "junk": []}]
    gnd = [{"bbx": BOX, **{k: np.array(v, int) + first for k, v in q.items()}} for q in lists]
    return {"imlist": np.array(NAMES, object), "qidx": [first, np.int64(4 + first)], "gnd": gnd}


@pytest.mark.parametrize("protocol", ["mat", 0, 2, 3, 4, 5])
def test_indexed_ground_truth(town, protocol):
    path = town / ("gnd_town.mat" if protocol == "mat" else "gnd_town.pkl")
    if protocol == "mat":
        savemat(path, indexed(1))
    else:
        path.write_bytes(pickle.dumps(indexed(0), protocol))
    assert summary(Oxford(str(town), ground_truth=str(path)).load(0)) == OFFICIAL


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: np.array([x], object)])
def test_a_pickle_cannot_run_code(town, wrap):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(town / "ran"),)

    (town / "gnd_town.pkl").write_bytes(pickle.dumps({**indexed(0), "imlist": wrap(Payload())}))
    with pytest.raises(KeysieveError, match=r"gnd_town\.pkl is refused"):
        Oxford(str(town)).load(0)
    assert not (town / "ran").exists()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gnd_town.pkl", b"<html>", "not readable"),
        ("gnd_town.mat", b"<html>", "not readable"),
        ("gnd_town.pkl", pickle.dumps({"imlist": []}), "lacks 'gnd'"),
        ("gnd_town.pkl", pickle.dumps(indexed(-1)), "index lies outside"),
        ("gt/mill_1_query.txt", b"mill_01 1 2 3", "one line"),
        ("gt/mill_1_query.txt", b"mill_01 50 50 10 10", "not a box"),
        ("gt/mill_1_ok.txt", bytes(range(128, 256)) * 9 + b"\x81", "not text"),
    ],
    ids=range(7),
)
def test_bad_ground_truth(town, name, content, cause):
    (town / name).write_bytes(content)
    with pytest.raises(KeysieveError, match=f"{name}.*{cause}"):
        Oxford(str(town)).load(0)


def test_a_missing_image_is_listed_and_a_missing_list_is_an_error(town):
    (town / "images/mill_01.jpg").unlink()
    data = Oxford(str(town)).load(0)
    assert summary(data) == OFFICIAL
    assert data.database[0].source == town / "images/mill_01.jpg"
    (town / "gt/mill_1_junk.txt").unlink()
    with pytest.raises(KeysieveError, match=r"lacks mill_1_junk\.txt"):
        Oxford(str(town)).load(0)


def test_protocols(town):
    dataset = Oxford(str(town))
    assert summary(replace(dataset, protocol="all_good").load(0)) == [
        ("mill_01", "mill", "mill_01", ["mill_02", "mill_03"], ["mill_01", "mill_04"], None),
        ("mill_02", "mill", "mill_02", ["mill_01", "mill_03"], ["mill_02", "mill_04"], None),
    ]
    pairs = replace(dataset, protocol="pairs").load(0).pairs
    assert stems(pair.target.id for pair in pairs) == ["mill_02", "mill_03", "old_gate_02"]
    assert [(p.group, p.homography) for p in pairs] == [("mill", None)] * 2 + [("old_gate", None)]
    data = replace(dataset, landmarks=["Old_Gate"], labelled_only=True).load(0)
    assert summary(data) == OFFICIAL[1:]
    assert stems(photo.id for photo in data.database) == NAMES[:6]
    with pytest.raises(KeysieveError, match="Did you mean 'mill'"):
        replace(dataset, landmarks=["mil"]).load(0)


def test_revisited_queries_are_outside_the_database(town):
    with pytest.raises(KeysieveError, match="no Revisited ground truth"):
        RevisitedOxford(str(town)).load(0)
    gnd = [{"bbx": BOX, "easy": [0], "hard": [1], "junk": [2]}]
    content = {"imlist": NAMES[1:], "qimlist": NAMES[:1], "gnd": gnd}
    (town / "gnd_rtown.pkl").write_bytes(pickle.dumps(content))
    data = RevisitedOxford(str(town)).load(0)
    assert data.protocol == "revisited"
    assert stems(photo.id for photo in data.database) == NAMES[1:]
    assert (stems(data.queries[0].positives), stems(data.queries[0].hard)) == (
        NAMES[1:3],
        [NAMES[2]],
    )
    assert summary(Oxford(str(town)).load(0)) == OFFICIAL


def test_known_broken_paris_files_are_dropped_only_if_unusable(tmp_path):
    html, whole, absent = sorted(KNOWN_BROKEN)[:3]
    touch(tmp_path, ["paris/louvre/paris_louvre_000001.jpg"])
    (tmp_path / f"paris/louvre/{html}.jpg").write_text("<html>302 Found</html>")
    cv2.imwrite(str(tmp_path / f"paris/louvre/{whole}.jpg"), np.zeros((8, 8), np.uint8))
    query, ok = "paris_louvre_000001 0 0 5 5", "\n".join([html, whole, absent])
    write_lists(tmp_path, "louvre_1", query=query, ok=ok)
    data = Paris(str(tmp_path)).load(0)
    assert len(KNOWN_BROKEN) == 20
    assert stems(photo.id for photo in data.database) == ["paris_louvre_000001", whole]
    assert stems(data.queries[0].positives) == [whole]
    assert data.warnings == [f"Left out Paris's known broken files: {html}, {absent}."]


@pytest.mark.parametrize("name", ["oxford5k", "roxford5k", "paris6k", "rparis6k"])
def test_the_real_forms_agree(real_data, name):
    def facts(path, within=None):
        return {
            q.id: (
                q.image,
                np.round(q.box, 3).tolist(),
                *(
                    {n for k in kinds for n in q.lists.get(k, ()) if within is None or n in within}
                    for kinds in (("good", "ok", "easy"), ("hard",), ("junk",))
                ),
            )
            for q in read_ground_truth(path).queries
        }

    folder = real_data / "ground_truth" / name.removeprefix("r")
    pkl = facts(folder / f"gnd_{name}.pkl")
    assert len(pkl) == (70 if name[0] == "r" else 55)
    assert len({query.rpartition("_")[0] for query in pkl}) == 11
    assert pkl == facts(folder / f"gnd_{name}.mat")
    if name == "paris6k":
        assert facts(folder) == {query: pkl[query] for query in ("defense_1", "louvre_2")}
    if name == "oxford5k":
        subset = {path.stem for path in (real_data / "oxford700/images").iterdir()}
        assert facts(real_data / "oxford700/gt") == facts(folder / "gnd_oxford5k.pkl", subset)


def test_distractors_get_ids_of_their_own(tmp_path):
    root = touch(tmp_path, ["a/1.jpg", "a/2.jpg", "distractors/1.jpg", "extra/1.jpg"])
    data = Folder(root, distractors=f"{root}/extra", depth=1).load(0)
    assert [p.id for p in data.database][2:] == ["distractors/1.jpg", "_distractors/1.jpg"]
    assert data.database[-1].source == tmp_path / "extra/1.jpg"
    with pytest.raises(KeysieveError, match="holds the dataset itself"):
        Folder(root, distractors=root).load(0)


def test_holidays(tmp_path):
    root = touch(tmp_path, [f"jpg/{n}.jpg" for n in (100000, 100001, 100002, 100101)])
    data = Holidays(root).load(0)
    assert summary(data) == [
        ("100000", "1000", "100000", ["100001", "100002"], ["100000"], None),
        ("100100", "1001", "100100", ["100101"], ["100100"], None),
    ]
    assert [p.id for p in data.database if not p.source.exists()] == ["jpg/100100.jpg"]


def test_ukbench(tmp_path):
    names = [f"ukbench{n:05}" for n in range(8)]
    root = touch(tmp_path, [f"{size}/{n}.jpg" for size in ("full", "thumbnails") for n in names])
    data = UkBench(root).load(0)
    assert (data.protocol, len(data.database), len(data.queries)) == ("ukbench", 8, 8)
    assert summary(data)[5] == (names[5], "1", names[5], names[4:], [], None)


@pytest.mark.parametrize("wrapper", ["", "photos/"])
def test_folder_of_objects(tmp_path, wrapper):
    names = ["mug/1.jpg", "mug/1.png", "mug/day 2/1.jpg", "pen/1.jpg", "loose.jpg"]
    data = Folder(touch(tmp_path, [wrapper + name for name in names])).load(0)
    assert len(data.database) == 5
    assert len({query.id for query in data.queries}) == 3
    for query in data.queries:
        assert (query.group, query.junk) == ("mug", {query.photo.id})
        assert query.positives == {wrapper + name for name in names[:3]} - query.junk


def test_folder_depth_and_no_labels(tmp_path):
    root = touch(tmp_path, ["a/mug/1.jpg", "a/mug/2.jpg", "a/pen/1.jpg", "b/pen/1.jpg"])
    assert [query.group for query in Folder(root, depth=2).load(0).queries] == ["a/mug"] * 2
    with pytest.raises(KeysieveError, match="dataset=views"):
        Folder(f"{root}/a/mug").load(0)


@pytest.fixture
def labelled(tmp_path):
    def load(text, encoding="utf-8", **options):
        root = touch(tmp_path / "photos", ["a/1.jpg", "a/café.jpg", "b/1.jpg", "b/2.jpg"])
        (tmp_path / "photos/Labels.CSV").write_bytes(text.encode(encoding))
        return Folder(root, **options).load(0)

    return load


@pytest.mark.parametrize(
    "text",
    [
        "image,label\na/1.jpg,mug\nb/2.jpg,mug\n",
        "a/1.jpg,mug\nb/2.jpg,mug\na/cafe\u0301.jpg,N/A\nb/1.jpg,N/A",
        "\ufeffMy things;;\r\n;;\r\n Label ; File name ;\r\nmug ; A\\1.JPG;\r\n\r\nMUG;2.jpg;\r\n",
        "sep=\t\nphoto\tclass\tnote\na/1\tmug\tx, y\nb/2\tmug\t\n",
        'Datei,Ding\n"C:\\Users\\me\\photos\\a\\1.jpg","mug"\nphotos/b/2.jpg,mug\n',
        ",path,object\n2,./a/1.jpg,mug\n3,b/2.jpg,mug\n",
    ],
)
def test_labels_as_spreadsheets_save_them(labelled, text):
    data = labelled(text)
    assert [(q.photo.id, q.group, *q.positives) for q in data.queries] == [
        ("a/1.jpg", "mug", "b/2.jpg"),
        ("b/2.jpg", "mug", "a/1.jpg"),
    ]
    assert len(data.database) == 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,label\n1.jpg,mug\n", "line 2.*could be a/1.jpg or b/1.jpg"),
        ("image,label\n2.jpg,mug\nb/2.jpg,pen\n", "line 3.*both 'mug' and 'pen'"),
        ("image,label\n2.jpg,mug, red\n", "line 2 has more cells"),
        ("image,room,thing\n2.jpg,hall,mug\n", "'room' or 'thing'"),
        ("image\n2.jpg\n", "no labels"),
        ('image,label\na/1.jpg,"mug\nb/1.jpg,mug\n2.jpg,mug\n', "line 2: a quote opens"),
        ('image,label\na/1.jpg,"mug\nb/1.jpg,mug"\n2.jpg,mug\n', "line 2: a quote opens"),
        ('image,label,note\n2.jpg,mug,\na/1.jpg,mug,"big\nb/1.jpg,mug,\n', "line 3: a quote"),
        ('image,label\n2.jpg,mug\n"a/1.jpg,mug\nb/1.jpg,mug\n', "line 3: a quote opens"),
        ('image,label\n2.jpg,mug\nb/1.jpg,mug"\n', "line 3.*only by a quote"),
        ('image,label\n2.jpg,mug\nb/1.jpg",mug\n', "line 3 has a stray quote"),
        ("image,label\n2.jpg,EU\nb/1.jpg,NA\n", "line 3: 'NA' could be"),
        ("image,label\n2.jpg,None\n", "line 2: 'None' could be"),
        ("image,category,product\n2.jpg,cup,a\nb/1.jpg,cup,a\n", "'category' or 'product'"),
        ("", "names none of the images"),
    ],
)
def test_ambiguous_labels(labelled, text, cause):
    with pytest.raises(KeysieveError, match=cause):
        labelled(text)


def test_label_column_and_missing_images(labelled):
    data = labelled("image,room,thing\nb/9.jpg,hall,mug\n2.jpg,den,mug\n", label_column="Thing")
    assert [query.photo.id for query in data.queries] == ["b/2.jpg", "b/9.jpg"]
    assert [p.id for p in data.database if not p.source.exists()] == ["b/9.jpg"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-8-sig"])
def test_text_in_the_encodings_of_windows(labelled, town, encoding):
    data = labelled("image;label\r\na/café.jpg;Tür\r\nb/2.jpg;Tür\r\n", encoding)
    assert [(q.photo.id, q.group) for q in data.queries] == [
        ("a/café.jpg", "Tür"),
        ("b/2.jpg", "Tür"),
    ]
    for path in (town / "gt").iterdir():
        path.write_text(f"# Liste à vérifier\n{path.read_text()}", encoding, newline="\r\n")
    assert summary(Oxford(str(town)).load(0)) == OFFICIAL
    (town / "H").write_text("Matrice n° 2\n2 0 0\n0 1 0\n0 0 1\n", encoding, newline="\r\n")
    assert read_homography(town / "H").tolist() == np.diag([2, 1, 1]).tolist()


def test_a_note_may_run_over_lines_and_na_means_what_the_user_says(labelled):
    text = 'image,label,note\na/1.jpg,NA,"chipped,\nold"\n2.jpg,NA,\nb/1.jpg,EU,\ncafé.jpg,EU,\n'
    assert [query.group for query in labelled(text, na="label").queries] == ["NA", "NA", "EU", "EU"]
    assert [query.group for query in labelled(text, na="distractor").queries] == ["EU", "EU"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([f"{s}/{o}/1.jpg" for s in ("train", "test") for o in "ab"], "test holds subfolders"),
        (["objects/a/1.jpg", "objects/b/1.jpg", "cover.jpg"], "objects holds subfolders"),
        (["x/all/a/1.jpg", "x/all/b/1.jpg", "x/all/1.jpg", "x/1.jpg"], "x/all holds subfolders"),
        (["mug/1.jpg", "mug/2.jpg", "Distractors/1.jpg"], "add dataset.distractors="),
    ],
)
def test_a_folder_that_may_hold_several_objects_is_not_taken_for_one(tmp_path, names, cause):
    root = touch(tmp_path, names)
    with pytest.raises(KeysieveError, match=cause):
        Folder(root).load(0)
    assert Folder(root, depth=1).load(0).queries


def test_objects_that_a_split_divides_are_named(tmp_path):
    root = touch(tmp_path, [f"{s}/mug/{n}.jpg" for s in ("train", "test") for n in "12"])
    assert "test/mug and train/mug count as different" in Folder(root, depth=2).load(0).warnings[0]


def test_the_revisited_sets_crop_their_queries(town):
    gnd = [{"bbx": BOX, "easy": [0], "hard": [1], "junk": [2]}]
    content = {"imlist": NAMES[1:], "qimlist": NAMES[:1], "gnd": gnd}
    (town / "gnd_rtown.pkl").write_bytes(pickle.dumps(content))
    for dataset in (RevisitedOxford, RevisitedParis):
        assert dataset(str(town)).load(0).crop_queries
        assert not dataset(str(town), crop_queries=False).load(0).crop_queries
        assert dataset(str(town), protocol="pairs").load(0).pairs
    assert not Oxford(str(town)).load(0).crop_queries

    pixels, box = (
        np.random.default_rng(0).integers(0, 256, (50, 60), np.uint8),
        (1.5, 2.7, 30.2, 40.5),
    )
    published = np.array(Image.fromarray(pixels).crop(box))
    assert np.array_equal(Photo("", pixels).cropped(box).load(), published)


def test_a_misspelt_label_is_pointed_out(labelled):
    [warning] = labelled("a/1.jpg,mug\n2.jpg,mug\nb/1.jpg,mgu\ncafé.jpg,\n").warnings
    assert "'mgu', have one image" in warning
