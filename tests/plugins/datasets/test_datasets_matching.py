"""Sequences with homographies, and the datasets made of warps."""

import shutil

import cv2
import numpy as np
import pytest

from keysieve.api import KeysieveError, benchmark_photographs, project
from keysieve_plugins.datasets import HPatches, Vgg, Views, Warped

MATRIX = [[0.5, -0.25, 12], [0.125, 2, -3], [0.001, 0, 1]]
PLAIN = "0.5 -0.25 12\n0.125 2 -3\n1E-3 0 1\n"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return str(root)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("H1to2p", PLAIN),
        ("h1to2P.TXT", "\ufeff" + PLAIN.replace("\n", "  \r\n\r\n")),
        ("graf_H1to2p.txt", "From image 1 to 2\n# 3 x 3\n" + PLAIN),
        ("H_1_2", PLAIN.replace(" ", ",")),
        ("H_1_2", PLAIN.replace(" ", ", ")),
        ("H_1_2.csv", PLAIN.replace(" ", ";").replace(".", ",")),
        ("H_1_2", PLAIN.replace(" ", "\t").replace(".", ",")),
        ("H_1_2", PLAIN.replace("\n", " ")),
        ("H_1_2", str(np.array(MATRIX))),
        ("H_1_2", str(MATRIX)),
    ],
)
def test_homography_as_text(tmp_path, name, text):
    (pair,) = Vgg(write(tmp_path, {"IMG1.PPM": "", "img2.png": "", name: text})).load(0).pairs
    assert (pair.reference.id, pair.target.id) == ("IMG1.PPM", "img2.png")
    assert pair.homography.tolist() == MATRIX


@pytest.mark.parametrize("suffix", ["xml", "yml", "json"])
def test_homography_as_opencv_writes_it(tmp_path, suffix):
    storage = cv2.FileStorage(str(tmp_path / f"H1to3p.{suffix}"), cv2.FILE_STORAGE_WRITE)
    storage.write("H13", np.array(MATRIX))
    storage.release()
    (pair,) = Vgg(write(tmp_path, {"graf1.png": "", "graf3.png": ""})).load(0).pairs
    assert pair.target.id == "graf3.png"
    assert pair.homography.tolist() == MATRIX


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 3\n2 4 6\n0 0 1", "singular"),
        ("0 0 0\n" * 3, "singular"),
        ("1 0 0\n0 1 0", "6 numbers"),
        ("1 0 0 0\n1 0\n0 0 1", "malformed"),
        ("1 0 0\n0 1 x\n0 0 1", "not a row of numbers"),
        ("nan 0 0\n0 1 0\n0 0 1", "NaN"),
        ("", "0 numbers"),
    ],
)
def test_bad_homography(tmp_path, text, cause):
    root = write(tmp_path, {"img1.ppm": "", "img2.ppm": "", "H1to2p": text})
    with pytest.raises(KeysieveError, match=f"H1to2p.*{cause}"):
        Vgg(root).load(0)


def test_real_homographies(real_data):
    def read(form):
        (pair,) = Vgg(str(real_data / "homography_files" / form)).load(0).pairs
        return pair.homography

    expected = np.loadtxt(real_data / "vgg/graf/H1to3p")
    for form in ("vgg_plain", "vgg_flat_txt", "opencv_xml"):
        assert np.array_equal(read(form), expected)
    for form in ("hpatches", "vgg_plain_bark", "vgg_plain_identity"):
        (path,) = (real_data / "homography_files" / form).iterdir()
        assert np.array_equal(read(form), np.loadtxt(path))
    assert len(Vgg(str(real_data / "vgg")).load(0).pairs) == 25
    assert len(HPatches(str(real_data / "hpatches")).load(0).pairs) == 5


def test_choosing_and_reversing_sequences(tmp_path):
    files = {"1.ppm": "", "2.ppm": "", "H_1_2": PLAIN}
    for name in ("i_sun", "v_wall"):
        write(tmp_path / "release" / name, files)
    root = str(tmp_path)
    for options in ({"subset": "viewpoint"}, {"sequences": ["V_Wall"]}):
        (pair,) = HPatches(root, reversed=True, **options).load(0).pairs
        assert pair.id == "release/v_wall/2.ppm -> release/v_wall/1.ppm"
        assert np.allclose(pair.homography @ MATRIX, np.eye(3))
    with pytest.raises(KeysieveError, match="Did you mean 'v_wall'"):
        HPatches(root, sequences=["v_wal"]).load(0)


def test_sequences_that_share_a_folder(tmp_path):
    names = [f"{s}_{file}" for s in "ab" for file in ("img1.png", "img2.png", "H1to2p.txt")]
    pairs = Vgg(write(tmp_path, dict.fromkeys(names, PLAIN))).load(0).pairs
    assert {p.group: p.target.id for p in pairs} == {"a": "a_img2.png", "b": "b_img2.png"}


def test_missing_files_are_never_passed_over(tmp_path):
    root = write(tmp_path, {"s/img1.pgm": "", "s/H1to2p": PLAIN})
    assert Vgg(root).load(0).pairs[0].target.source == tmp_path / "s/img2.pgm"
    write(tmp_path, {"s/img3.pgm": ""})
    with pytest.raises(KeysieveError, match="H1to3p"):
        Vgg(root).load(0)


def test_root(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", write(tmp_path, {"s/H1to2p": PLAIN}))
    assert Vgg("~/s").load(0).pairs[0].group == "s"
    for root, cause in [(None, "dataset.root=DIR"), ("~/t", "not exist"), ("~/s/H1to2p", "a file")]:
        with pytest.raises(KeysieveError, match=cause):
            Vgg(root).load(0)


def test_a_large_photograph_is_shrunk_and_its_homography_holds(tmp_path):
    image = np.zeros((1500, 2400), np.uint8)
    cv2.circle(image, (1000, 800), 20, 255, -1)
    cv2.imwrite(str(tmp_path / "dot.png"), image)

    def dot(photo):
        pixels = photo.load()
        assert pixels.shape == (640, 1024)
        return np.argwhere(pixels > 128).mean(axis=0)[None, ::-1]

    for pair in Warped(str(tmp_path)).load(0).pairs:
        assert np.allclose(
            project(dot(pair.reference), pair.homography), dot(pair.target), atol=0.5
        )


def test_warps_follow_the_seed_and_the_content(tmp_path):
    first = benchmark_photographs()[0]
    for name in ("renamed.png", "second copy.png"):
        shutil.copy(first, tmp_path / name)
    own = Warped(str(tmp_path)).load(3)

    def keys(data):
        return [pair.target.key for pair in data.pairs[:3]]

    assert own.synthetic
    assert own.warnings == ["second copy.png is a copy of renamed.png; left out."]
    assert keys(own) == keys(Warped().load(3)) != keys(Warped().load(4))


def test_unreadable_photographs_are_listed_for_the_framework_to_report(tmp_path):
    data = Warped(write(tmp_path, {"a.jpg": "<html>", "b.jpg": "<html>"}), views=1).load(0)
    assert [pair.reference.id for pair in data.pairs] == ["a.jpg", "b.jpg"]


def test_views_keeps_queries_out_of_the_database():
    data = Views(views=1).load(0)
    by_id = {photo.id: photo for photo in data.database}
    assert len(by_id) == len(benchmark_photographs())
    assert len({query.id for query in data.queries}) == 3 * len(by_id)
    for query in data.queries:
        (positive,) = query.positives
        assert by_id[positive].source == query.photo.source
        assert by_id[positive].warp != query.photo.warp
    assert data.queries[0].photo.load().shape == (205, 205)
