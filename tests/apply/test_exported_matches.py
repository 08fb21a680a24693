from pathlib import Path

import h5py
import numpy as np
import pytest

from keysieve.api import Pose
from keysieve_plugins.tasks._geometry import epipolar_errors, relative_error
from scenes import project, room
from users import save, save_tagged

pycolmap = pytest.importorskip("pycolmap")
KNOWN = "--camera-model", "pinhole", "--camera-params", "260, 260, 160, 120"


def test_the_mapper_starts_at_once_and_finds_the_true_poses(shell):
    project(Path(), names="day/{}.png")
    assert "tracks kept" in shell(
        "select", "images", "budget=200", "--matches", "--to", "a.db", *KNOWN
    )
    with pycolmap.Database.open("a.db") as database:
        [camera] = database.read_all_cameras()
        assert camera.params.tolist() == [260, 260, 160, 120] and camera.has_prior_focal_length
        views = database.read_two_view_geometry(1, 2)
        rows = views.inlier_matches.T
        a, b = (camera.cam_from_img(database.read_keypoints(n + 1)[rows[n], :2]) for n in (0, 1))
        residuals = np.sum(np.c_[b, np.ones(len(b))] @ views.E * np.c_[a, np.ones(len(a))], axis=1)
        assert len(a) > 50 and np.median(np.abs(residuals)) < 2 / 260
    options = {"min_model_size": 3, "ba_refine_focal_length": False}
    [model] = pycolmap.incremental_mapping("a.db", "images", "model", options).values()
    matrices = (
        model.find_image_with_name(f"day/0{n}.png").cam_from_world().matrix() for n in (0, 5)
    )
    first, last = (Pose(matrix[:, :3], matrix[:, 3]) for matrix in matrices)
    truth = room()[0].images
    assert relative_error(last.seen_from(first), truth[5].pose.seen_from(truth[0].pose)) < 1


def test_fundamental_matrices_are_in_colmaps_frame_for_rotated_files(shell):
    project(Path(), names="{}.jpg", write=lambda path, image: save_tagged(path, image, 6))
    shell("select", "images", "selector=balanced", "--matches", "--single-camera", "--to", "a.db")
    with pycolmap.Database.open("a.db") as database:
        assert [(c.width, c.height) for c in database.read_all_cameras()] == [(240, 320)]
        views = database.read_two_view_geometry(2, 3)
        a, b = (database.read_keypoints(n + 2)[views.inlier_matches[:, n], :2] for n in (0, 1))
    lines = np.c_[a, np.ones(len(a))] @ views.F.T
    distances = np.sum(lines * np.c_[b, np.ones(len(b))], axis=1) / np.hypot(*lines.T[:2])
    assert len(a) > 20 and np.abs(distances).max() < 3


def test_hlocs_match_and_pair_files(shell):
    save(project(Path(), names="day/{}.png") / "images/blank.png", np.zeros((50, 50), np.uint8))
    printed = shell("select", "images", "budget=100", "--matches", "--to", "f.h5")
    assert "such as blank.png, match no other" in printed
    pairs = [line.split() for line in Path("f-pairs.txt").read_text().splitlines()]
    assert len(pairs) > 8
    with h5py.File("f.h5") as features, h5py.File("f-matches.h5") as matches:
        for names in pairs:
            group = matches["/".join(name.replace("/", "-") for name in names)]
            rows = group["matches0"][:]
            assert ((group["matching_scores0"][:] > 0) == (rows >= 0)).all()
            a, b = (2 * features[name]["keypoints"][:] + 0.5 for name in names)
            images = (room()[0].images[int(name[4:6])] for name in names)
            assert np.median(epipolar_errors(a[rows >= 0], b[rows[rows >= 0]], *images)) < 1
    Path("f.h5").unlink()
    assert "f-matches.h5 exists" in shell.refuses("select", "images", "--matches", "--to", "f.h5")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--matches --to a.npz", "is for COLMAP"),
        ("--matches --add --to a.db", "unmatched"),
        ("--matches --to a.h5", "the space in 'a b.png'"),
        ("--single-camera --to a.h5", "only for a COLMAP"),
        ("--single-camera --to a.db", "two sizes"),
        ("--camera-model pinhol --to a.db", "PINHOLE"),
        ("--camera-params 1,2,3,4 --to a.db", "needs --camera-model"),
        ("--camera-model PINHOLE --camera-params 1,2,x,4 --to a.db", "fx, fy, cx, cy"),
        ("matcher.ratio=0.7 --to a.db", "no effect"),
    ],
)
def test_mistakes_are_refused_before_any_work(shell, arguments, message):
    save(Path("photos/a b.png"), np.zeros((9, 9), np.uint8))
    save(Path("photos/c.png"), np.zeros((9, 12), np.uint8))
    assert message in shell.refuses("select", "photos", *arguments.split())
    assert not Path("outputs").exists()
