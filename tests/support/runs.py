"""Small datasets, and ways to run experiments on them."""

import os
import subprocess
import sys

import cv2
import numpy as np

import keysieve
from keysieve.api import Features
from users import picture, save, turned


def photographs(folder, count=5, size=200):
    for number in range(count):
        save(folder / f"{number}.png", picture(number, size))
    return folder


def sequences(folder, count=2):
    """VGG's layout, with two views of each first image."""
    for number in range(count):
        image = picture(number, 200)
        save(folder / f"s{number}" / "img1.png", image)
        for view in (2, 3):
            warped, turn = turned(image, 8 * view)
            save(folder / f"s{number}" / f"img{view}.png", warped)
            np.savetxt(folder / f"s{number}" / f"H1to{view}p", np.vstack([turn, [0, 0, 1]]))
    return folder


def landmarks(folder, count=5):
    """Oxford's layout: a boxed query, two positives and a junk image for each landmark."""
    (folder / "gt").mkdir(parents=True)
    for number in range(count):
        image, name = picture(number, 200), f"place{number}"
        views = [image, turned(image)[0], turned(image, -20)[0], cv2.flip(image, 1)]
        for view, pixels in enumerate(views):
            save(folder / "images" / f"{name}_{view}.jpg", pixels)
        lists = {"good": (0, 1), "ok": (2,), "junk": (3,)}
        for grade, members in lists.items():
            lines = "".join(f"{name}_{view}\n" for view in members)
            (folder / "gt" / f"{name}_1_{grade}.txt").write_text(lines)
        (folder / "gt" / f"{name}_1_query.txt").write_text(f"oxc1_{name}_0 20 10 180 120\n")
    return folder


def run(output, *overrides):
    return keysieve.evaluate(f"output={output}", "pictures=0", *overrides, mlflow=False)


def timeless(result):
    """The metrics that a seed must fix."""
    timed = ("time_", "payback_")
    return {name: value for name, value in result.metrics.items() if not name.startswith(timed)}


def start(*arguments, **options):
    """The command in a process of its own, as a user outside pytest and CI has it."""
    hidden = ("CI", "PYTEST_CURRENT_TEST", "MLFLOW_DISABLE_TELEMETRY", "MLFLOW_TRACKING_URI")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    return subprocess.Popen(
        [sys.executable, "-m", "keysieve", *map(str, arguments)],
        env=environment | options.pop("env", {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def finish(process, status=0):
    printed = process.communicate(timeout=300)[0]
    assert process.returncode == status, printed
    return printed


def random_features(rng, count, *, size=(200, 150), metric="l2"):
    return Features(
        xy=(rng.random((count, 2)) * size - 0.5).astype(np.float32),
        descriptors=rng.integers(0, 60, (count, 16), np.uint8),
        image_size=size,
        metric=metric,
        size=rng.uniform(2, 8, count).astype(np.float32),
        angle=rng.uniform(0, 360, count).astype(np.float32),
        response=rng.random(count).astype(np.float32),
    )


def walked_ap(ranking, positives, junk):
    """The area under precision against recall, a trapezoid for each step down the list."""
    area, hits, seen, recall, precision = 0.0, 0, 0, 0.0, 1.0
    for image in ranking:
        if image not in junk:
            seen, hits = seen + 1, hits + (image in positives)
            area += (hits / len(positives) - recall) * (precision + hits / seen) / 2
            recall, precision = hits / len(positives), hits / seen
    return area
