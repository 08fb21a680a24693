"""`keysieve select`, with each format's conventions checked against an outside reference."""

import os
import shutil
import sys
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest
from scipy.spatial import KDTree

from keysieve.apply.detection import detect
from keysieve.images.orientation import to_stored, to_upright
from users import objects, picture, python, save, save_tagged, turned

GREY = cv2.cvtColor(picture(3, 320), cv2.COLOR_BGR2GRAY)
STRONGEST = ("select", "photos", "selector=strongest")


@pytest.fixture
def pycolmap():
    module = pytest.importorskip("pycolmap")
    module.logging.minloglevel = 2
    return module


def read_colmap(pycolmap, path, name):
    with pycolmap.Database.open(path) as database:
        number = database.read_image_with_name(name).image_id
        return database.read_keypoints(number), database.read_descriptors(number).data.copy()


def verified(pycolmap, path):
    """The positions of the matches that COLMAP finds and verifies between two images."""
    pycolmap.match_exhaustive(path, device=pycolmap.Device.cpu)
    with pycolmap.Database.open(path) as database:
        first, second = sorted(database.read_all_images(), key=lambda image: image.name)
        rows = database.read_two_view_geometry(first.image_id, second.image_id).inlier_matches
        points = [database.read_keypoints(image.image_id) for image in (first, second)]
    return points[0][rows[:, 0], :2] - 0.5, points[1][rows[:, 1], :2] - 0.5


def test_npz_holds_the_best_first_in_original_pixels(shell):
    save(Path("photos/día 1/a,b.png"), cv2.resize(GREY, None, fx=2, fy=2, interpolation=0))
    save(Path("photos/blank.png"), np.zeros((30, 30), np.uint8))
    options = "detector=sift", "budget=20", "max_size=320"
    assert "kept 20 of" in shell(*STRONGEST, *options, "--to", "kept.npz")
    keypoints, descriptors = cv2.SIFT_create().detectAndCompute(GREY, None)
    best = sorted(range(len(keypoints)), key=lambda row: -keypoints[row].response)[:20]
    with np.load("kept.npz") as kept:
        expected = 2 * cv2.KeyPoint_convert(keypoints)[best]
        np.testing.assert_allclose(kept["día 1/a,b.png/keypoints"], expected, atol=1e-3)
        np.testing.assert_array_equal(kept["día 1/a,b.png/descriptors"], descriptors[best])
        assert kept["blank.png/descriptors"].shape == (0, 128)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_hloc_has_the_stored_pixels(shell, orientation):
    stored = save_tagged(Path("photos/a.png"), GREY, orientation)
    shell(*STRONGEST, "budget=60", "--to", "kept.h5")
    with h5py.File("kept.h5") as file:
        kept = {name: array[()] for name, array in file["a.png"].items()}
    assert kept["image_size"].tolist() == list(stored.shape[::-1])
    assert kept["descriptors"].shape == (128, 60)
    np.testing.assert_allclose(np.linalg.norm(kept["descriptors"], axis=0), 1, atol=1e-5)

    def table(xy, sigma, degrees):
        return np.column_stack([xy, sigma, 5 * np.cos(t := np.radians(degrees)), 5 * np.sin(t)])

    direct = detect(stored)
    found = KDTree(table(direct.xy, direct.size / 2, direct.angle))
    distances, _ = found.query(table(kept["keypoints"], kept["scales"], kept["oris"]))
    assert np.median(distances) < 0.8

    features = detect(GREY)
    back = to_upright(to_stored(features, orientation), orientation)
    np.testing.assert_allclose(back.xy, features.xy, atol=1e-3)
    np.testing.assert_allclose(np.cos(np.radians(back.angle - features.angle)), 1, atol=1e-5)


def test_bits_keep_their_distances_for_hloc(shell):
    save(Path("photos/a.png"), GREY)
    for name in ("kept.h5", "kept.npz"):
        shell(*STRONGEST, "detector=orb", "--to", name)
    with h5py.File("kept.h5") as file, np.load("kept.npz") as kept:
        signs, bits = file["a.png/descriptors"][()], kept["a.png/descriptors"]
    distances = [cv2.norm(bits[0], row, cv2.NORM_HAMMING) for row in bits]
    np.testing.assert_allclose(128 * (1 - signs[:, 0] @ signs), distances, atol=1e-3)


def test_colmap_features_agree_with_its_own(shell, pycolmap):
    save(Path("photos/a.png"), GREY)
    shell("select", "photos", "selector=all", "--to", "ours.db")
    pycolmap.extract_features("theirs.db", "photos", device=pycolmap.Device.cpu)
    ours, our_bytes = read_colmap(pycolmap, "ours.db", "a.png")
    theirs, their_bytes = read_colmap(pycolmap, "theirs.db", "a.png")
    distances, rows = KDTree(theirs).query(ours)  # Position, scale and angle all at once.
    same = distances < 0.6
    assert same.mean() > 0.4
    offsets = np.median((ours - theirs[rows])[same], axis=0)
    np.testing.assert_allclose(offsets, 0, atol=0.05)
    products = (our_bytes.astype(float) * their_bytes[rows]).sum(axis=1) / 512**2
    assert np.median(products[same]) == pytest.approx(1, abs=0.02)


def test_colmap_verifies_a_pair_with_an_exif_rotation(shell, pycolmap):
    second, turn = turned(GREY)
    save(Path("photos/a.png"), GREY)
    save_tagged(Path("photos/b.jpg"), second, 6)
    shell(*STRONGEST, "budget=0.5", "--to", "kept.db")
    first, stored = verified(pycolmap, "kept.db")
    upright = np.column_stack([GREY.shape[1] - 1 - stored[:, 1], stored[:, 0]])
    errors = np.linalg.norm(first @ turn[:, :2].T + turn[:, 2] - upright, axis=1)
    assert len(errors) > 40
    assert np.median(errors) < 0.5


def test_colmap_verifies_a_real_pair(shell, pycolmap, real_data):
    Path("photos").mkdir()
    for name in ("img1.ppm", "img2.ppm"):
        shutil.copy(real_data / "vgg/graf" / name, "photos")
    shell(*STRONGEST, "--to", "kept.db")
    first, second = verified(pycolmap, "kept.db")
    expected = cv2.perspectiveTransform(first[None], np.loadtxt(real_data / "vgg/graf/H1to2p"))[0]
    assert len(first) > 200
    assert np.median(np.linalg.norm(expected - second, axis=1)) < 1


def test_adding_to_a_colmap_database(shell, pycolmap):
    save(Path("first/a.png"), GREY), save(Path("photos/b.png"), turned(GREY)[0])
    pycolmap.extract_features("kept.db", "first", device=pycolmap.Device.cpu)
    before = read_colmap(pycolmap, "kept.db", "a.png")
    assert "--add" in shell.refuses(*STRONGEST, "--to", "kept.db")
    with pycolmap.Database.open("kept.db"):
        assert "open in another" in shell.refuses(*STRONGEST, "--to", "kept.db", "--overwrite")
    shell(*STRONGEST, "budget=0.5", "--to", "kept.db", "--add")
    np.testing.assert_equal(read_colmap(pycolmap, "kept.db", "a.png"), before)
    assert len(verified(pycolmap, "kept.db")[0]) > 30  # Its own features match ours.

    whole = Path("kept.db").read_bytes()
    assert "already has keypoints" in shell.refuses(*STRONGEST, "--to", "kept.db", "--add")
    assert Path("kept.db").read_bytes() == whole
    Path("notes.db").write_text("my notes")
    assert "not a COLMAP database" in shell.refuses(*STRONGEST, "--to", "notes.db", "--add")
    assert "only keypoints" in shell(*STRONGEST, "detector=orb", "--to", "orb.db")


@pytest.mark.parametrize("name", ["kept.npz", "kept.h5", "kept.db"])
def test_a_file_is_replaced_only_when_asked_and_only_whole(shell, monkeypatch, name):
    if name == "kept.db":
        pytest.importorskip("pycolmap")
    objects(Path("photos"), 1)
    Path(name).write_text("mine")
    assert "exists already" in shell.refuses(*STRONGEST, "--to", name)

    from keysieve.apply.folders import ThinnedFolder

    def fail_on_second(self, position, original=ThinnedFolder.best_first):
        if position:
            raise OSError(28, "No space left on device")
        return original(self, position)

    with monkeypatch.context() as patch:
        patch.setattr(ThinnedFolder, "best_first", fail_on_second)
        assert "No space" in shell.refuses(*STRONGEST, "--to", name, "--overwrite")
    assert Path(name).read_text() == "mine"
    assert {path.name for path in Path().iterdir()} == {name, "photos", "outputs"}
    shell(*STRONGEST, "--to", name, "--overwrite")
    assert Path(name).stat().st_size > 5000


def test_unreadable_images_are_all_listed(shell):
    objects(Path("photos"), 1)
    Path("photos/0/0.jpg").write_text("<html>")
    Path("photos/empty.png").touch()
    message = shell.refuses(*STRONGEST, "--to", "kept.npz")
    assert "0.jpg" in message and "empty.png" in message
    assert "in 2 image(s)" in shell(*STRONGEST, "skip_unreadable=true", "--to", "kept.npz")


def test_a_saved_selector_keeps_the_same_points_in_another_folder(shell):
    objects(Path("photos"), 2)
    shell("select", "photos", "selector=graph", "save_selector=s.npz", "--to", "first.npz")
    shell("select", "photos/1", "load_selector=s.npz", "--to", "second.npz")
    with np.load("first.npz") as first, np.load("second.npz") as second:
        assert len(second["a.png/keypoints"])
        np.testing.assert_array_equal(first["1/a.png/keypoints"], second["a.png/keypoints"])
    assert "s.npz exists" in shell.refuses(*STRONGEST, "save_selector=s.npz", "--to", "third.npz")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--to", "kept.txt"], "--format"),
        (["--to", "photos", "--format", "npz", "--overwrite"], "is a folder"),
        (["--to", "photos/0/a.png/kept.npz"], "not a folder"),
        (["--to", "kept.npz", "--add"], "only for a COLMAP"),
        (["--to", "kept.npz", "encoder=vlad"], "no effect"),
        (["--to", "kept.npz", "save_selector=kept.npz"], "two names"),
        (["--to", "kept.npz", "budgte=3"], "Did you mean 'budget'"),
    ],
)
def test_mistakes_are_refused_before_any_work(shell, arguments, message):
    objects(Path("photos"), 1)
    assert message in shell.refuses(*STRONGEST, *arguments)
    assert os.listdir() == ["photos"]  # noqa: PTH208


def distance_to_own_points(xy, pixels):
    """How far the positions typically lie from those that are found in `pixels`."""
    return np.median(KDTree(detect(pixels).xy).query(xy)[0])


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg"])
def test_positions_fit_the_pixels_that_colmap_reads(shell, pycolmap, suffix):
    names = [f"{orientation}.{suffix}" for orientation in range(1, 9)]
    for orientation, name in enumerate(names, 1):
        save_tagged(Path("photos", name), GREY, orientation)
    shell(*STRONGEST, "budget=40", "--to", "kept.db")
    for name in names:
        pixels = pycolmap.Bitmap.read(f"photos/{name}", False).to_array()
        xy = read_colmap(pycolmap, "kept.db", name)[0][:, :2] - 0.5
        assert distance_to_own_points(xy, pixels) < 0.2, name


@pytest.mark.parametrize("suffix", ["tif", "webp"])
def test_positions_fit_the_pixels_that_hloc_reads(shell, suffix):
    for orientation in (2, 3, 4):
        save_tagged(Path(f"photos/{orientation}.{suffix}"), GREY, orientation)
    shell(*STRONGEST, "budget=40", "--to", "kept.h5")
    with h5py.File("kept.h5") as file:
        for name, group in file.items():
            pixels = cv2.imread(f"photos/{name}", cv2.IMREAD_IGNORE_ORIENTATION)
            assert distance_to_own_points(group["keypoints"][()], pixels) < 0.2, name


FULL_DISK = """
import resource, sys
from keysieve.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
sys.exit(main(sys.argv[2:]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits")
@pytest.mark.parametrize(
    ("name", "limit"),
    [("a.h5", 0), ("a.h5", 3000), ("a.h5", 300_000), ("a.npz", 30_000), ("a.db", 100_000)],
)
def test_a_full_disk_gives_one_line(shell, tmp_path, name, limit):
    if name == "a.db":
        pytest.importorskip("pycolmap")
    objects(Path("photos"))
    shell("select", "photos", "selector=all", "--to", "first.npz")
    arguments = limit, "select", "photos", "selector=all", "--to", name
    [line] = python("-B", "-c", FULL_DISK, *arguments, cwd=tmp_path, status=1).splitlines()
    assert line.startswith("Error: File too large: ") and name in line
    assert {path.name for path in Path().iterdir()} == {"first.npz", "photos", "outputs"}
