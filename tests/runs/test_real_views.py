"""A run's scores on real photographs, against a script that shares no code with keysieve."""

import shutil

import cv2
import numpy as np
import poselib
import pytest

from runs import run


def test_a_run_scores_graffiti_as_a_plain_script_does(real_data, tmp_path):
    folder, sift = real_data / "vgg/graf", cv2.SIFT_create()
    options = "detector=sift", "selector=strongest", "budget=500"
    result = run(tmp_path, "dataset=vgg", f"dataset.root={folder}", *options)

    def features(number):
        image = cv2.imread(str(next(folder.glob(f"img{number}.*"))), cv2.IMREAD_GRAYSCALE)
        points, descriptors = sift.detectAndCompute(image, None)
        order = np.argsort([-point.response for point in points], kind="stable")
        return cv2.KeyPoint.convert(points)[order] - 0.25, descriptors[order]

    xy, descriptors = (array[:500] for array in features(1))
    for number, row in enumerate(result.items(), 2):
        target_xy, target = features(number)
        nearest = cv2.BFMatcher().knnMatch(descriptors, target, k=2)
        good = [(a.queryIdx, a.trainIdx) for a, b in nearest if a.distance < 0.8 * b.distance]
        first, second = np.transpose(good)
        expected = cv2.perspectiveTransform(xy[first][None], np.loadtxt(folder / f"H1to{number}p"))
        correct = np.linalg.norm(expected[0] - target_xy[second], axis=1) <= 3
        assert row["matches"] == pytest.approx(len(good), abs=1)
        assert row["precision"] == pytest.approx(correct.mean(), abs=0.01)
    # A turn of 20 degrees is easy for SIFT, and one of 60 is beyond it.
    scores = [row["homography_auc_10px"] for row in result.items()]
    assert scores[0] > 0.8 and scores[-1] == 0


def test_the_glue_factory_preset_scores_as_a_plain_script_does(real_data, tmp_path):
    folder = next(path.parent for path in (real_data / "hpatches").rglob("H_1_2"))
    for name in (folder.name, "v_talent"):
        shutil.copytree(folder, tmp_path / "data" / name)
    options = "experiment=hpatches_glue_factory", "detector=sift", "controls=[]"
    result = run(tmp_path, *options, f"dataset.root={tmp_path / 'data'}")

    def features(number):
        image = cv2.imread(str(next(folder.glob(f"{number}.*"))), cv2.IMREAD_GRAYSCALE)
        size = np.array(image.shape[::-1]) * 480 // min(image.shape)
        small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        points, rows = cv2.SIFT_create().detectAndCompute(small, None)
        # In this frame, the first pixel's corner is at 0, so that resizing only scales.
        to_small = np.diag([*size / image.shape[::-1], 1]) @ [[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]
        roots = np.sqrt(rows / rows.sum(axis=1, keepdims=True))
        return cv2.KeyPoint.convert(points) + 0.25, roots, to_small, size

    xy, roots, back, size = features(1)
    corners = np.float64([[[0, 0], [1, 0], [1, 1], [0, 1]]]) * size
    assert [row["group"] for row in result.items()] == [folder.name] * 5
    for number, row in enumerate(result.items(), 2):
        target_xy, target, forth, _ = features(number)
        mutual = cv2.BFMatcher(crossCheck=True).match(roots, target)
        first, second = np.transpose([(match.queryIdx, match.trainIdx) for match in mutual])
        ends = np.float64(xy[first]), np.float64(target_xy[second])
        estimate = poselib.estimate_homography(*ends, {"max_reproj_error": 1.0}, {})[0]
        truth = forth @ np.loadtxt(folder / f"H_1_{number}") @ np.linalg.inv(back)
        places = [cv2.perspectiveTransform(corners, each) for each in (estimate, truth)]
        error = np.linalg.norm(places[0] - places[1], axis=2).mean()
        assert row["matches"] == pytest.approx(len(mutual), rel=0.02)
        assert row["homography_auc_5px"] == pytest.approx(max(0, 1 - error / 5), abs=0.05)
    assert result.primary == "homography_auc_1px" and result.metrics["homography_auc_5px"] > 0.2
