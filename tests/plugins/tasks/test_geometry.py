import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from keysieve.api import Camera, Pose, PosedImage, Scene, Shot, link_tracks, shortlist_pairs, verify
from keysieve_plugins.metrics.pose_auc import LocalizationAuc, ReconstructionAuc
from keysieve_plugins.tasks._geometry import epipolar_errors, relative_error, triangulate

CAMERA = Camera("PINHOLE", (640, 480), (500, 500, 320.5, 240.5))
K = np.array([[500, 0, 320], [0, 500, 240], [0, 0, 1.0]])


def pose(degrees=0, centre=(0, 0, 0)):
    rotation = Rotation.from_euler("y", degrees, degrees=True).as_matrix()
    return Pose(rotation, -rotation @ centre)


def views(rng, count=60):
    """Three cameras, points, and where OpenCV projects them."""
    images = [PosedImage(None, CAMERA, pose(8 * n, (n, 0.2 * n, 0)), 10) for n in range(3)]
    points = rng.uniform((-2, -2, 5), (2, 2, 9), (count, 3))
    poses = ((cv2.Rodrigues(i.pose.rotation)[0], i.pose.translation) for i in images)
    return images, points, [cv2.projectPoints(points, *p, K, None)[0][:, 0] for p in poses]


def test_pose_errors_by_hand():
    truth = Pose(np.eye(3), np.array([1.0, 0, 0]))
    assert relative_error(Pose(pose(3).rotation, 7 * truth.translation), truth) == pytest.approx(3)
    assert relative_error(Pose(pose(3).rotation, np.array([1.0, 1, 0])), truth) == pytest.approx(45)
    assert relative_error(Pose(np.eye(3), -truth.translation), truth) == 180
    assert relative_error(None, truth) == 180
    assert relative_error(Pose(pose(2).rotation, np.ones(3)), pose()) == pytest.approx(2)


def test_the_localization_score_by_hand():
    shot = Shot(Scene("s", [PosedImage(None, CAMERA, pose(), 10)]), 0, "s")
    moved = np.column_stack(pose(0.2, (10 * np.tan(np.radians(0.5)), 0, 0)))
    scores = LocalizationAuc().score({"pose": moved}, shot, None)
    assert scores == pytest.approx({"localization_auc_1deg": 0.5, "localization_auc_5deg": 0.9})
    assert not any(LocalizationAuc().score({"pose": None}, shot, None).values())


def test_a_model_is_scored_up_to_a_similarity_and_pays_for_missing_images():
    images = views(np.random.default_rng(0))[0]
    world = pose(70, (5, 1, 2))
    moved = [image.pose.seen_from(world) for image in images]
    poses = np.array([np.column_stack([rotation, 3 * shift]) for rotation, shift in moved])
    context = type("Context", (), {"state": {"poses": poses}})

    def scores():
        shots = (Shot(Scene("s", images), number, "s") for number in range(3))
        return [ReconstructionAuc().score({}, s, context)["reconstruction_auc_5deg"] for s in shots]

    assert scores() == pytest.approx([1, 1, 1])
    poses[2] = np.nan
    assert scores() == pytest.approx([0.5, 0.5, 0])


@pytest.mark.parametrize("seed", range(3))
def test_epipolar_errors_are_opencvs(seed):
    rng = np.random.default_rng(seed)
    images, _, (first, second, _) = views(rng)
    fundamental = cv2.findFundamentalMat(first, second, cv2.FM_8POINT)[0]
    second = second + rng.normal(0, 3, second.shape)
    ends = zip(*(np.column_stack([xy, np.ones(len(xy))]) for xy in (first, second)), strict=True)
    expected = np.sqrt([cv2.sampsonDistance(a, b, fundamental) for a, b in ends])
    np.testing.assert_allclose(epipolar_errors(first, second, *images[:2]), expected, atol=1e-2)


@pytest.mark.parametrize("seed", range(3))
def test_triangulation_finds_the_points_and_drops_bad_sightings(seed):
    images, points, pixels = views(np.random.default_rng(seed))
    pixels[2][0] += (0, 20)
    for image, xy in zip(images, pixels, strict=True):  # Too far away for any parallax.
        xy[1] = (K @ image.pose.apply(np.array([0, 0, 1e4])))[:2] / image.pose.apply([0, 0, 1e4])[2]
    rays = CAMERA.rays(np.stack(pixels, axis=1).reshape(-1, 2))
    found, fits = triangulate(images, np.arange(180) // 3, np.arange(180) % 3, rays)
    assert np.flatnonzero(~fits).tolist() == [2, 3, 4, 5]
    np.testing.assert_allclose(found[2:], points[2:], atol=1e-6)


def test_verification_keeps_the_true_matches_and_refuses_chance():
    rng = np.random.default_rng(0)
    first, second, _ = views(rng, 150)[2]
    second[100:] = rng.uniform(0, 480, (50, 2))
    first[0] = np.nan
    inliers = verify(first, second, (640, 480), rng).inliers
    assert set(range(1, 100)) <= set(inliers) and len(inliers) < 104
    assert verify(first[100:], second[100:], (640, 480), rng) is None
    for count in (30, 100, 300, 1000):
        unrelated = [*rng.uniform(0, 480, (5, 2, count, 2)), rng.normal(240, 90, (2, 100, 2))]
        assert not any(verify(*ends, (640, 480), rng) for ends in unrelated)
    assert verify(np.ones((40, 2)), second[:40], (640, 480), rng) is None


@pytest.mark.parametrize("seed", range(10))
def test_tracks_are_the_sound_components(seed):
    rng = np.random.default_rng(seed)
    counts = [30, 0, 25, 30, 20]
    pairs = [(0, 2), (0, 3), (2, 3), (3, 4), (0, 4)][: seed + 1]
    matches = {pair: rng.integers(0, 20, (7, 2)) for pair in pairs}
    groups = []
    for pair, rows in matches.items():
        for ends in ({*zip(pair, row, strict=True)} for row in rows.tolist()):
            joined = ends.union(*(group for group in groups if group & ends))
            groups = [group for group in groups if not group & ends] + [joined]
    expected = [sorted(g) for g in groups if len({image for image, _ in g}) == len(g)]
    tracks, *points = link_tracks(matches, counts)
    found = [[*map(tuple, np.transpose(points)[tracks == n].tolist())] for n in np.unique(tracks)]
    assert sorted(found) == sorted(expected)
    assert not len(link_tracks({}, counts).tracks)


@pytest.mark.parametrize("metric", ["l2", "hamming"])
def test_a_shortlist_is_linear_and_holds_the_neighbours(metric):
    rng = np.random.default_rng(0)
    street = rng.integers(0, 256, (101 * 50, 32), np.uint8)
    images = [street[50 * number :][:100] for number in range(100)] + [street[:0]]
    pairs = shortlist_pairs(images, len(images), metric)
    assert {(n, n + 1) for n in range(99)} <= set(pairs) and len(pairs) <= 20 * 100
