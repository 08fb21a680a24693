"""Memory and time at sizes past the test data.

python benchmarks/scale.py images DATA SCRATCH   # a cold run on 7,000 images
python benchmarks/scale.py index SCRATCH         # a million images' word lists
"""

import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
import psutil

from harness import best_of
from keysieve import Result
from keysieve.compute.cosine_index import build_index, open_index
from keysieve.compute.threads import parallel_map, using_threads
from keysieve.runs.results import find_runs
from keysieve.storage.cache import Cache
from pipeline import oxford_run

WORDS, MILLION, KEPT, QUERY_POINTS = 100_000, 1_000_000, 370, 1500


@contextmanager
def peak_memory(pid: int | None = None) -> Iterator[Callable[[], float]]:
    """Yield a function that gives a process's most private memory so far, in GB."""
    process, peak, done = psutil.Process(pid), [0], threading.Event()

    def watch() -> None:
        with suppress(psutil.Error):
            while not done.wait(0.05):
                memory = process.memory_info()
                peak[0] = max(peak[0], memory.rss - memory.shared)

    threading.Thread(target=watch).start()
    try:
        yield lambda: peak[0] / 1e9
    finally:
        done.set()


def images(data_folder: Path, scratch: Path) -> None:
    """oxford700 and nine shifted, mirrored or inverted copies of it, as distractors.

    Copies of a query's positives count as wrong, so the run's mAP means nothing.
    """
    root, copies, output = data_folder / "oxford700", scratch / "copies", scratch / "large"
    copies.mkdir(parents=True, exist_ok=True)

    def copy(path: Path) -> None:
        image = cv2.imread(str(path))
        for number in range(9):
            changed = image[number + 1 :, number + 1 :][:: 1 if number % 2 else -1]
            changed = 255 - changed if number % 2 else changed
            cv2.imwrite(
                str(copies / f"{path.stem}-{number}.jpg"), changed, [cv2.IMWRITE_JPEG_QUALITY, 80]
            )

    if len(list(copies.iterdir())) < 6300:
        list(parallel_map(copy, (root / "images").glob("*.jpg")))
    shutil.rmtree(output, ignore_errors=True)
    arguments = [*oxford_run(root, output), "selector=graph", f"dataset.distractors={copies}"]
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments]) as run, peak_memory(run.pid) as peak:
        run.wait()
    seconds, result = time.perf_counter() - start, Result.load(find_runs([output])[0])
    disk = sum(path.stat().st_size for path in (output / "cache").rglob("*"))
    count = result.provenance["dataset"]["images"]
    print(f"{count:,} images: {seconds:.0f} s, {peak():.2f} GB private, {disk / 1e9:.1f} GB cached")


def index(scratch: Path) -> None:
    """A tenth of 3,700 points an image, with word frequencies that vary as real ones do."""
    rng = np.random.default_rng(0)
    frequencies = rng.lognormal(0, 0.5, WORDS)
    pool = rng.choice(WORDS, 20_000_000, p=frequencies / frequencies.sum()).astype(np.int32)

    def codes(count: int, points: int) -> Iterator[dict[str, object]]:
        for start in rng.integers(len(pool) - points, size=count).tolist():
            yield {"words": pool[start : start + points], "length": WORDS, "weights": None}

    shutil.rmtree(scratch / "million", ignore_errors=True)
    cache = Cache(scratch / "million")
    with using_threads(None), peak_memory() as peak:
        building, entry = best_of(
            lambda: cache.get_shared("index", "million", lambda: build_index(codes(MILLION, KEPT))),
            1,
        )
    print(
        f"Building: {building:.0f} s, {peak():.1f} GB private, {entry.nbytes / 1e9:.2f} GB on disk"
    )
    with using_threads(1), peak_memory() as peak:
        opened, queries = open_index(entry), list(codes(20, QUERY_POINTS))
        scoring, _ = best_of(lambda: [opened.scores(query) for query in queries], 2)
        ranking, _ = best_of(
            lambda: [np.argsort(-opened.scores(q), kind="stable") for q in queries], 1
        )
    print(
        f"A query of {QUERY_POINTS} points on one thread: {scoring * 50:.0f} ms to score, "
        f"{ranking * 50:.0f} ms to rank all; {peak():.2f} GB private"
    )


if __name__ == "__main__":
    {"images": images, "index": index}[sys.argv[1]](*map(Path, sys.argv[2:]))
