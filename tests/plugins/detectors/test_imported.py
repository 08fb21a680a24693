"""`detector=imported`."""

import pickle
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest

import keysieve
from keysieve.api import Detector, KeysieveError, Photo, make_plugin
from users import objects, picture, save, save_tagged

GREY = cv2.cvtColor(picture(3), cv2.COLOR_BGR2GRAY)
XY = np.array([[10, 20], [100.5, 50], [30, 160]], np.float32)
DESCRIPTORS = np.arange(24, dtype=np.float32).reshape(3, 8)


def write_hloc(path, names, **more):
    """As hloc writes them: float16, and a column for each keypoint."""
    with h5py.File(path, "w") as file:
        for number, name in enumerate(names):
            arrays = {"keypoints": XY + number, "descriptors": DESCRIPTORS.T, **more}
            for column, array in arrays.items():
                file[f"{name}/{column}"] = np.asarray(array, np.float16)
    return path


def read(path, photo, **options):
    return make_plugin(Detector, "imported", {"path": str(path), **options}).read(photo)


@pytest.fixture
def photo(tmp_path):
    return Photo("db/a.png", save(tmp_path / "photos/db/a.png", GREY))


def test_hloc_s_layout(tmp_path, photo):
    more = {"scores": [1, 3, 2], "scales": [1, 2, 3], "oris": [-90, 0, 90]}
    features = read(write_hloc(tmp_path / "f.h5", ["db/a.png"], **more), photo)
    np.testing.assert_array_equal(features.xy, XY)
    np.testing.assert_array_equal(features.descriptors, DESCRIPTORS)
    assert features.descriptors.dtype == np.float32
    assert features.image_size == GREY.shape[::-1]
    columns = features.response, features.size, features.angle
    np.testing.assert_array_equal(columns, [[1, 3, 2], [2, 4, 6], [270, 0, 90]])


def test_square_descriptors_follow_the_format(tmp_path, photo):
    square = DESCRIPTORS[:, :3]
    (tmp_path / "f/db").mkdir(parents=True)
    np.savez(tmp_path / "f/db/a.png.npz", keypoints=XY[None], descriptors=square[None])
    for path in (tmp_path / "f", write_hloc(tmp_path / "f.h5", ["db/a.png"], descriptors=square.T)):
        np.testing.assert_array_equal(read(path, photo).descriptors, square)


def test_features_of_a_smaller_copy_are_scaled(tmp_path):
    photo = Photo("a.png", save(tmp_path / "a.png", np.zeros((400, 600), np.uint8)))
    features = read(write_hloc(tmp_path / "f.h5", ["a.png"], image_size=[300, 200]), photo)
    np.testing.assert_allclose(features.xy, 2 * XY + 0.5)


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
@pytest.mark.parametrize("name", ["kept.npz", "kept.h5"])
def test_what_select_writes_is_read_back(shell, name, orientation):
    save_tagged(Path("photos/a.png"), GREY, orientation)
    shell("select", "photos", "selector=strongest", "detector=orb", "--to", name)
    features = read(name, Photo("a.png", Path("photos/a.png")))
    expected = keysieve.select(keysieve.detect(GREY, "orb"), "strongest")
    for column in ("xy", "size", "angle", "response"):
        np.testing.assert_allclose(getattr(features, column), getattr(expected, column), atol=1e-3)
    assert features.metric == ("hamming" if name == "kept.npz" else "l2")


def test_an_hdf5_file_of_upright_images_shows_by_its_size(tmp_path):
    save_tagged(tmp_path / "a.png", GREY, 6)
    path = write_hloc(tmp_path / "f.h5", ["a.png"], image_size=GREY.shape[::-1])
    np.testing.assert_array_equal(read(path, Photo("a.png", tmp_path / "a.png")).xy, XY)


@pytest.mark.parametrize(
    "names",
    [
        ["db/a.png", "a.png"],
        ["a.png", "b.png"],
        ["photos/db/a.png", "other/db/a.png"],
        ["elsewhere/db/a.png", "query/a.png"],
        ["DB\\A.PNG"],
        ["db/a.png", "db/a.jpg"],
        ["db/a.jpg"],
        ["db/a"],
    ],
)
def test_the_first_name_is_the_one_meant(tmp_path, photo, names):
    np.testing.assert_array_equal(read(write_hloc(tmp_path / "f.h5", names), photo).xy, XY)


def test_doubtful_names_are_refused(tmp_path, photo):
    for names, message in [(["x/db/a.png", "y/db/a.png"], "both"), (["q/a.png"], "no features")]:
        with pytest.raises(KeysieveError, match=message):
            read(write_hloc(tmp_path / "f.h5", names), photo)
    save(tmp_path / "photos/query/a.png", GREY)
    with pytest.raises(KeysieveError, match=r"this image or query/a\.png"):
        read(write_hloc(tmp_path / "f.h5", ["a.png"]), photo)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"descriptors": DESCRIPTORS * np.nan}, "NaN"),
        ({"descriptors": np.ones((5, 8))}, "expected keypoints"),
        ({"scores": [1]}, "expected xy"),
        ({"keypoints": XY * 10}, "outside"),
        ({"image_size": [50, 500]}, "image_size"),
    ],
)
def test_faulty_arrays_are_named(tmp_path, photo, arrays, message):
    with pytest.raises(KeysieveError, match=rf"db/a\.png in .*f\.h5: .*{message}"):
        read(write_hloc(tmp_path / "f.h5", ["db/a.png"], **arrays), photo)


def test_other_files_and_changed_images_are_refused(tmp_path, photo):
    np.savez(tmp_path / "f.npz", **{"db/a.png/keypoints": np.array([{}])})
    for path in (tmp_path / "f.npz", photo.source):
        with pytest.raises(KeysieveError, match="can't be read as HDF5 or NPZ"):
            read(path, photo)
    with pytest.raises(KeysieveError, match="warped, cropped"):
        read(tmp_path / "f.npz", Photo(photo.id, photo.source, crop=(0, 0, 9, 9)))


def test_it_pickles_with_its_file_open(tmp_path, photo):
    np.savez(tmp_path / "f.npz", **{"a/keypoints": XY, "a/descriptors": DESCRIPTORS})
    detector = make_plugin(Detector, "imported", {"path": str(tmp_path / "f.npz")})
    detector.read(photo)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(detector)).read(photo).xy, XY)


def test_imported_features_are_scored(shell):
    objects(Path("photos"))
    shell("select", "photos", "selector=all", "--to", "f.h5")
    imported = "detector=imported", "detector.path=f.h5", "pictures=0"
    run = *imported, "dataset=folder", "dataset.root=photos"
    assert (
        keysieve.evaluate(*run, "selector=largest", "budget=0.5", mlflow=False).metrics["map"] > 0.8
    )

    with h5py.File("f.h5", "a") as file:
        for name in (f"{n}/{view}.png" for n in range(3) for view in "ab"):
            del file[name]["scores"], file[name]["scales"]
    result = keysieve.evaluate(*run, "selector=random", mlflow=False)
    assert result.provenance["computed"]["features"] == 6  # The file has changed.
    assert "strongest" not in result.controls
    assert any("strongest is left out" in warning for warning in result.warnings)
    assert "needs each keypoint's size" in shell.refuses(*run, "selector=graph")
    assert "detect again" in shell.refuses(*run, "selector=stability")
    assert "warped, cropped" in shell.refuses(*imported, "dataset=warped", "dataset.root=photos")
    assert "only reads stored" in shell.refuses("select", "photos", *imported[:2], "--to", "f.npz")
    learned = "selector.source=matches", "budget=10"
    assert "kept 60 of" in shell("select", "photos", *imported[:2], *learned, "--to", "f.npz")


@pytest.mark.parametrize("score", [0, 1])
def test_scores_that_are_all_equal_count_as_missing(shell, score):
    objects(Path("photos"))
    shell("select", "photos", "selector=all", "--to", "f.h5")
    with h5py.File("f.h5", "a") as file:
        for name in (f"{n}/{view}.png" for n in range(3) for view in "ab"):
            file[name]["scores"][...] = score
    imported = "detector=imported", "detector.path=f.h5"
    run = *imported, "dataset=folder", "dataset.root=photos", "pictures=0"
    for selector in ("strongest", "anms"):
        assert "needs each keypoint's response" in shell.refuses(*run, f"selector={selector}")
    assert "strongest" not in keysieve.evaluate(*run, "selector=random", mlflow=False).controls

    shell("select", "photos", *imported, "selector=all", "budget=0.25", "--to", "kept.h5")
    with h5py.File("f.h5") as whole, h5py.File("kept.h5") as kept:
        assert set(kept["0/a.png/scores"]) == {score}
        rows = [*map(tuple, whole["0/a.png/keypoints"])]
        places = [rows.index(tuple(xy)) / len(rows) for xy in kept["0/a.png/keypoints"]]
    assert np.mean(places) == pytest.approx(0.5, abs=0.05)  # Not the first rows.


@pytest.mark.parametrize("uncertainty", [6.25, None])
def test_all_that_an_hloc_file_held_comes_through(shell, uncertainty):
    save(Path("photos/a.png"), np.zeros((2000, 3200), np.uint8))
    rng = np.random.default_rng(0)
    by_point = {
        "keypoints": rng.uniform(0, 1999, (9, 2)).astype(np.float32),
        "scores": np.arange(9, dtype=np.float16),
        "oris": rng.uniform(-180, 180, 9).astype(np.float16),
        "covariances": rng.random((9, 2, 2)),
        "extra/depth": np.arange(9),
    }
    whole = {"image_size": np.array([3200, 2000]), "global_descriptor": rng.random(9)}
    descriptors = rng.random((9, 9)).astype(np.float16)
    with h5py.File("f.h5", "w") as file:
        for name, array in {**by_point, **whole, "descriptors": descriptors}.items():
            file[f"a.png/{name}"] = array
        file.attrs["model"], file["a.png"].attrs["camera"] = "mine", 7
        if uncertainty:
            file["a.png/keypoints"].attrs["uncertainty"] = uncertainty
    thin = "select", "photos", "detector=imported", "selector=strongest", "budget=3"
    shell(*thin, "detector.path=f.h5", "--to", "kept.h5")

    expected = {name: array[[8, 7, 6]] for name, array in by_point.items()} | whole
    with h5py.File("kept.h5") as file:
        for name, array in {**expected, "descriptors": descriptors[:, [8, 7, 6]]}.items():
            np.testing.assert_array_equal(file[f"a.png/{name}"][()], array, strict=True)
        assert file["a.png/keypoints"].attrs.get("uncertainty") == uncertainty
        assert (file.attrs["model"], file["a.png"].attrs["camera"]) == ("mine", 7)

    shell(*thin, "detector.path=f.h5", "--to", "kept.npz")
    shell(*thin, "detector.path=kept.npz", "--to", "back.h5")
    with h5py.File("back.h5") as file:
        assert file["a.png/keypoints"].attrs.get("uncertainty") == uncertainty
        np.testing.assert_array_equal(file["a.png/covariances"], expected["covariances"])
