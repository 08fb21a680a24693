"""Whole runs and sweeps against a plain script, through the command line, on all cores.

    python benchmarks/pipeline.py DATA SCRATCH [ROW ...]

DATA holds oxford700. The row `sweep` uses what the row `cold` leaves in SCRATCH.
"""

import shutil
from datetime import datetime
from functools import partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

import script
from harness import Row, best_of, main, python
from keysieve import NeighborIndex, Result
from keysieve.api import Assignment, photos_in, transformed
from keysieve.compute.threads import using_threads
from keysieve.runs.results import find_runs
from keysieve.stages.detection import detect_all
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import Cache, recent
from keysieve_plugins.detectors import FastSift, Sift
from keysieve_plugins.selectors import Graph
from neighbors import trained_words

SELECTORS = ("strongest", "largest", "random")
BUDGETS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)


def oxford_run(root: Path, output: Path) -> list[str]:
    """The arguments that every Oxford row shares."""
    options = "dataset=oxford encoder=rootsift vocabulary.size=100000 controls=[]"
    return ["-m", "keysieve", *options.split(), f"dataset.root={root}", f"output={output}"]


def graph(data_folder: Path, scratch: Path) -> list[Row]:
    """One thread each."""
    index = NeighborIndex(trained_words(data_folder, scratch), exact=False)
    totals = np.zeros(2)
    with using_threads(1):
        for photo in photos_in(data_folder / "oxford700/images")[::35]:
            detecting, features = best_of(partial(Sift().detect, photo.load()), 2)
            words = Assignment(*index.search(transformed(features.descriptors, "l2", "root"), 50))
            context = SimpleNamespace(words=lambda _, words=words: words)
            totals += best_of(partial(Graph(words=50).select, features, context))[0], detecting
    return [
        Row(
            "Graph selection, given the words",
            "OpenCV's SIFT on the same images",
            *totals,
            "20 images",
        )
    ]


def detection(data_folder: Path, scratch: Path) -> list[Row]:
    """Ours also digests each file and writes the cache; the bare loop does neither."""
    paths = [photo.source for photo in photos_in(data_folder / "oxford700/images")[::7]]

    def bare_one(path: Path) -> object:
        return cv2.SIFT_create().detectAndCompute(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), None)

    def ours() -> None:
        shutil.rmtree(scratch / "detection", ignore_errors=True)
        recent.clear()
        workspace = Workspace(FastSift(), 1600, cache=Cache(scratch / "detection"))
        detect_all(workspace, photos_in(data_folder / "oxford700/images")[::7])

    with using_threads(None):
        turns = [
            (best_of(ours, 1)[0], best_of(lambda: list(script.POOL.map(bare_one, paths)), 1)[0])
            for _ in range(2)
        ]
    work, peer = "Decoding and detection", "a bare OpenCV loop on all cores"
    return [Row(work, peer, *np.min(turns, axis=0), f"{len(paths)} images")]


def cold(data_folder: Path, scratch: Path) -> list[Row]:
    """From the images to the mAP, with nothing cached but numba's compiled code."""
    root, output = data_folder / "oxford700", scratch / "keysieve"
    shutil.rmtree(output, ignore_errors=True)
    seconds, _ = best_of(partial(python, *oxford_run(root, output), "selector=graph"), 1)
    peer_seconds, printed = best_of(
        partial(python, script.__file__, root, scratch / "script", "graph"), 1
    )
    note = (
        f"mAP {Result.load(find_runs([output])[0]).metrics['map']:.3f} against {float(printed):.3f}"
    )
    work = "A cold oxford700 run with `graph`"
    return [Row(work, "a script on OpenCV, faiss and SciPy", seconds, peer_seconds, note)]


def sweep(data_folder: Path, scratch: Path) -> list[Row]:
    """Ours also draws pictures, fills MLflow and writes the report; the script prints a number."""
    root, output = data_folder / "oxford700", scratch / "sweep"
    shutil.rmtree(output, ignore_errors=True)
    for stage in ("features", "vocabulary", "words"):
        shutil.copytree(scratch / "keysieve/cache" / stage, output / "cache" / stage)
    grid = f"selector={','.join(SELECTORS)}", f"budget={','.join(map(str, BUDGETS))}"
    seconds, _ = best_of(partial(python, *oxford_run(root, output), "-m", *grid), 1)
    jobs = list(product(SELECTORS, BUDGETS))
    peer_seconds, _ = best_of(
        lambda: [python(script.__file__, root, scratch / "script", *job) for job in jobs], 1
    )

    results = [Result.load(folder) for folder in find_runs([output])]
    steps = np.diff([datetime.fromisoformat(result.started).timestamp() for result in results])
    stages = ("time_encode_s", "time_index_s")
    work = [
        sum(r.metrics[stage] for stage in stages) + 55 * r.metrics["time_query_s"] for r in results
    ]
    note = (
        f"the median job takes {np.median(steps):.2f} s, of which "
        f"{np.median(steps - work[:-1]):.2f} s is not encoding, indexing or searching"
    )
    return [
        Row(
            "A sweep of 24 jobs, features cached",
            "that script, once a job",
            seconds,
            peer_seconds,
            note,
        )
    ]


def start(data_folder: Path, scratch: Path) -> list[Row]:
    """These have a limit, not a peer."""
    return [
        Row(
            f"`keysieve {word}`",
            "one second",
            best_of(partial(python, "-m", "keysieve", word))[0],
            1,
        )
        for word in ("--help", "plugins")
    ]


ROWS = [graph, detection, cold, sweep, start]

if __name__ == "__main__":
    main(ROWS)
