"""A run's scores on real photographs, against a script that shares no code with keysieve."""

import cv2
import numpy as np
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
