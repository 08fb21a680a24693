"""`fast_sift` and `extract` against OpenCV, and photographs to a model against pycolmap.

    python benchmarks/extraction.py DATA SCRATCH [ROW ...]

DATA holds stockholm and scenes.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree

import keysieve
from harness import Row, best_of, main, python
from keysieve.api import Array, quiet_pycolmap
from keysieve.compute.threads import using_threads

PEER_PIPELINE = """
pycolmap.extract_features("{0}/database.db", "{1}", camera_mode=pycolmap.CameraMode.{2})
pycolmap.match_exhaustive("{0}/database.db")
"""
MAPPER = 'pycolmap.incremental_mapping("{0}/database.db", "{1}", "{0}/sparse")'


def photographs(data_folder: Path) -> dict[str, list[Array]]:
    """Grey images by their size. The two larger sizes are mosaics of whole photographs."""
    paths = sorted((data_folder / "stockholm").rglob("*.jpg"))
    tiles = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths[::3]]
    tiles = [cv2.resize(np.rot90(t, len(t) > len(t.T)).copy(), (800, 600)) for t in tiles]

    def mosaic(side: int, start: int) -> Array:
        return np.block([tiles[start + row * side :][:side] for row in range(side)])

    return {
        "640 x 480": [cv2.resize(t, (640, 480), interpolation=cv2.INTER_AREA) for t in tiles[::5]],
        "1600 x 1200": [mosaic(2, start) for start in (0, 20, 40)],
        "4000 x 3000": [mosaic(5, 30)],
    }


def in_turns(ours: Callable, peer: Callable, images: Sequence[Array], threads: int) -> Array:
    """The mean seconds of an image on each side, as the best of three."""
    seconds = []
    with using_threads(threads):
        ours(images[0][:99, :99])
        for image in images:
            cv2.setNumThreads(threads)
            seconds.append([best_of(partial(side, image))[0] for side in (ours, peer)])
    return np.mean(seconds, axis=0)


def share_found(image: Array) -> float:
    """Of OpenCV's points: within half a pixel, 5% of the size and 6 degrees of the angle."""

    def frames(detector: str) -> Array:
        features = keysieve.detect(image, detector, max_size=0)
        turn = np.exp(1j * np.radians(features.angle))
        return np.c_[features.xy, 10 * np.log(features.size), 5 * turn.real, 5 * turn.imag]

    return float(np.mean(KDTree(frames("fast_sift")).query(frames("sift"))[0] < 0.5))


def points(data_folder: Path, scratch: Path) -> Iterator[Row]:
    """All points, with their descriptors, at full size."""
    ours = partial(keysieve.detect, max_size=0)
    peer = partial(cv2.SIFT_create().detectAndCompute, mask=None)
    for size, images in photographs(data_folder).items():
        note = f"finds {np.mean([*map(share_found, images)]):.1%} of OpenCV's points"
        for threads in (1, 2):
            work = f"All points, {size}, {threads} thread(s)"
            yield Row(work, "OpenCV's SIFT", *in_turns(ours, peer, images, threads), note)


def extract(data_folder: Path, scratch: Path) -> Iterator[Row]:
    """512 points at full size. By default, `extract` would first shrink the largest."""
    ours = partial(keysieve.extract, max_size=0)
    peer = partial(cv2.SIFT_create(512).detectAndCompute, mask=None)
    for size, images in photographs(data_folder).items():
        for threads in (1, 2):
            work = f"`extract` of 512, {size}, {threads} thread(s)"
            yield Row(work, "`SIFT_create(512)`", *in_turns(ours, peer, images, threads))


def first_points(data_folder: Path, scratch: Path) -> Iterator[Row]:
    """A whole new program, with its imports."""
    image = f'cv2.imread("{next((data_folder / "stockholm").rglob("*.jpg"))}")'
    peer = f"import cv2; cv2.SIFT_create(512).detectAndCompute({image}, None)"
    for selector in ("balanced", "learned"):
        ours = f"import cv2, keysieve; keysieve.extract({image}, selector='{selector}')"
        seconds = [best_of(partial(python, "-c", code), 4)[0] for code in (ours, peer)]
        yield Row(f"A new program's first points, `{selector}`", "the same with OpenCV", *seconds)


def pose_auc(model: Path, truth: Path) -> float:
    """The area under recall up to 5 degrees, over all pairs of images, in the largest model."""
    with quiet_pycolmap() as pycolmap:
        models = [pycolmap.Reconstruction(folder) for folder in model.iterdir() if folder.is_dir()]
        found, true = (
            {image.name: image.cam_from_world() for image in each.images.values()}
            for each in (
                max(models, key=lambda m: m.num_reg_images()),
                pycolmap.Reconstruction(truth),
            )
        )
    errors = []
    for a, b in combinations(true, 2):
        if a not in found or b not in found:
            errors.append(np.pi)
            continue
        own, right = (poses[b] * poses[a].inverse() for poses in (found, true))
        ways = [pose.translation / np.linalg.norm(pose.translation) for pose in (own, right)]
        errors.append(max(own.rotation.angle_to(right.rotation), np.arccos(min(np.dot(*ways), 1))))
    return float(np.maximum(0, 1 - np.degrees(errors) / 5).mean())


def model(data_folder: Path, scratch: Path) -> Iterator[Row]:
    """The guide's two commands against pycolmap's three calls. The mapper has its defaults."""
    for cameras in ("AUTO", "SINGLE"):
        yield _model(data_folder, scratch, cameras)


def _model(data_folder: Path, scratch: Path, cameras: str) -> Row:
    scene, folders = data_folder / "scenes/castle", [scratch / "model" / side for side in "ab"]
    images = scene / "images"

    def ours(folder: Path) -> None:
        options = "selector=tracks", "budget=512", f"output={folder}", "--matches"
        options += ("--single-camera",) * (cameras == "SINGLE")
        python("-m", "keysieve", "select", images, *options, "--to", folder / "database.db")
        python("-c", f"import pycolmap; {MAPPER.format(folder, images)}")

    def peer(folder: Path) -> None:
        python("-c", "import pycolmap" + (PEER_PIPELINE + MAPPER).format(folder, images, cameras))

    seconds, scores = np.zeros((2, 3)), np.zeros((2, 3))
    for side, (work, folder) in enumerate(zip((ours, peer), folders, strict=True)):
        for turn in range(3):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            seconds[side, turn] = best_of(partial(work, folder), 1)[0]
            scores[side, turn] = pose_auc(folder / "sparse", scene / "sparse")
    note = "pose AUC {} against {}".format(*(", ".join(f"{s:.3f}" for s in row) for row in scores))
    work = f"Photographs to a model, castle, camera mode {cameras}"
    return Row(work, "pycolmap", *np.median(seconds, axis=1), note)


ROWS = [points, extract, first_points, model]

if __name__ == "__main__":
    main(ROWS)
