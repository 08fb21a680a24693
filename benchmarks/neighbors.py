"""Neighbour search and k-means against faiss and FLANN, on real descriptors and equal threads.

    python benchmarks/neighbors.py DATA SCRATCH [ROW ...]

DATA holds oxford700 and stockholm. SCRATCH keeps descriptors and words between runs.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cv2
import faiss
import numpy as np

from harness import Row, best_of, main
from keysieve.compute.neighbors import NeighborIndex, kmeans, tiles
from keysieve.compute.threads import parallel_map, thread_count, using_threads
from keysieve.core.arrays import Array

WORDS, POINTS, QUERIES, K, RECALL = 100_000, 1_200_000, 8000, 50, 0.97
QUERY_IMAGES = 8
FAISS_INDEXES = {
    "IVF512,PQ64x4fs,RFlat": "nprobe={},k_factor_rf={}",
    "IVF1024,PQ64x4fs,RFlat": "nprobe={},k_factor_rf={}",
    "IVF1024,SQ8": "nprobe={}",
    "HNSW32": "efSearch={}",
}


def exact(data_folder: Path, scratch: Path) -> list[Row]:
    """Exact top-50 on this processor's fastest tile."""
    words, queries = trained_words(data_folder, scratch), _queries(data_folder, scratch)
    return [_against_flat("Exact top-50 of 100,000 words", words, queries)]


def portable(data_folder: Path, scratch: Path) -> list[Row]:
    """The same search on the tile that serves processors without 8-bit products."""
    words, queries = trained_words(data_folder, scratch), _queries(data_folder, scratch)
    with patch.object(tiles, "fastest_tile", return_value=tiles.fastest_tile(words * 1.0, "l2")):
        return [_against_flat("Exact top-50, portable path", words, queries)]


def approximate(data_folder: Path, scratch: Path) -> Iterator[Row]:
    """Our default settings against the fastest faiss settings that reach the recall.

    The queries come from the words' own collection, and then from another.
    """
    words = trained_words(data_folder, scratch)
    other = sorted((data_folder / "stockholm").rglob("*.jpg"))[::20]
    sources = {
        "Oxford": _queries(data_folder, scratch),
        "Stockholm": _root_sift(other, scratch, QUERIES),
    }
    with using_threads(None):
        building, index = best_of(lambda: NeighborIndex(words, exact=False), 1)
    rivals = list(_faiss_indexes(words))
    for source, queries in sources.items():
        truth = NeighborIndex(words).search(queries, K)[0]
        with using_threads(None):
            seconds, (found, _) = best_of(partial(index.search, queries, K), 5)
        peer_seconds, peer, peer_recall = min(_faiss_settings(rivals, queries, truth))
        note = (
            f"recall {_recall(found, truth):.3f} against {peer_recall:.3f}; "
            f"our index builds in {building:.2f} s"
        )
        work = f"Approximate top-50 of 100,000 words, {source} queries"
        yield Row(work, f"faiss {peer}", seconds, peer_seconds, note)


def training(data_folder: Path, scratch: Path) -> list[Row]:
    """Four rounds each, which is our default at this size; faiss's own default is 25."""
    points = _points(data_folder, scratch)
    floats, rounds = points.astype(np.float32), 4
    kmeans(points[:1000], 10)
    with using_threads(None):
        seconds, ours = best_of(lambda: kmeans(points, WORDS, rounds=rounds), 1)
    assigners = {"flat": partial(faiss.IndexFlatL2, 128), "HNSW16": _hnsw_assigner}
    estimates = {name: _round_seconds(make(), floats) for name, make in assigners.items()}
    fastest = min(estimates, key=estimates.__getitem__)
    peer = faiss.Clustering(128, WORDS)
    peer.niter, peer.min_points_per_centroid = rounds, 1
    peer_seconds, _ = best_of(lambda: peer.train(floats, assigners[fastest]()), 1)
    theirs = faiss.vector_to_array(peer.centroids).reshape(WORDS, 128)
    objective, peer_objective = (
        NeighborIndex(words).search(points[::60], 1)[1].mean() for words in (ours, theirs)
    )
    note = (
        f"{rounds} rounds each; our objective {objective / peer_objective - 1:+.1%} on every 60th "
        "point; only the faster assignment ran in full (a round, from a probe: "
        + ", ".join(f"{name} {estimate:.0f} s" for name, estimate in estimates.items())
        + ")"
    )
    work = "Training 100,000 words on 1.2 million descriptors"
    return [Row(work, f"faiss k-means, {fastest}", seconds, peer_seconds, note)]


def matching(data_folder: Path, scratch: Path) -> list[Row]:
    """Two nearest neighbours, with the index built each time, as for each pair of images."""
    rows = _sift(_photos(data_folder)[:QUERY_IMAGES], scratch)
    base, queries = rows[:QUERIES], rows[QUERIES : 2 * QUERIES]
    float_base, parts = base.astype("f4"), np.array_split(queries.astype("f4"), thread_count())

    def flann(trees: int, checks: int) -> Array:
        # FLANN has no threads of its own, so it gets ours for the search.
        index = cv2.flann_Index(float_base, {"algorithm": 1, "trees": trees})
        search = partial(index.knnSearch, knn=2, params={"checks": checks})
        return np.concatenate([found for found, _ in parallel_map(search, parts)])

    results = []
    with using_threads(None):
        seconds, (truth, _) = best_of(lambda: NeighborIndex(base).search(queries, 2), 10)
        for source, trees, checks in [("default", 4, 32), ("tutorial", 5, 50)]:
            peer_seconds, found = best_of(partial(flann, trees, checks), 5)
            peer = f"OpenCV FLANN, {source} settings ({trees} trees, {checks} checks)"
            note = f"FLANN finds {_recall(found, truth):.0%} of the neighbours"
            work = "Exact matching, 8,000 against 8,000 SIFT"
            results.append(Row(work, peer, seconds, peer_seconds, note))
    return results


ROWS = [exact, portable, approximate, training, matching]


def _against_flat(work: str, words: Array, queries: Array) -> Row:
    index, peer, floats = NeighborIndex(words), faiss.IndexFlatL2(128), queries.astype(np.float32)
    peer.add(words.astype(np.float32))
    with using_threads(None):
        seconds, (_, distances) = best_of(lambda: index.search(queries, K))
    peer_seconds, (peer_distances, _) = best_of(lambda: peer.search(floats, K))
    np.testing.assert_array_equal(distances, peer_distances)
    tile = tiles.fastest_tile(words, "l2")
    note = f"8,000 queries, equal distances; tile: {tile.kind}, {tile.register_bits} bits"
    return Row(work, "faiss IndexFlatL2", seconds, peer_seconds, note)


def _faiss_indexes(words: Array) -> Iterator[tuple[str, faiss.Index]]:
    base = words.astype(np.float32)
    for name in FAISS_INDEXES:
        index = faiss.index_factory(128, name)
        index.train(base[::2])
        index.add(base)
        yield name, index


def _faiss_settings(
    indexes: Iterable[tuple[str, faiss.Index]], queries: Array, truth: Array
) -> Iterator[tuple[float, str, float]]:
    """For each index and refinement, time the least effort that reaches the recall."""
    floats = queries.astype(np.float32)
    for name, index in indexes:
        for refinement in (2.5, 3, 4) if "RFlat" in name else (None,):
            for effort in range(24, 129, 4):
                settings = FAISS_INDEXES[name].format(effort, refinement)
                faiss.ParameterSpace().set_index_parameters(index, settings)
                if _recall(index.search(floats[::8], K)[1], truth[::8]) >= RECALL:
                    seconds, (_, found) = best_of(partial(index.search, floats, K))
                    yield seconds, f"{name} ({settings})", _recall(found, truth)
                    break


def _recall(found: Array, truth: Array) -> float:
    return float((found[:, :, None] == truth[:, None, :]).any(axis=2).mean())


def _hnsw_assigner() -> faiss.Index:
    return faiss.IndexHNSWFlat(128, 16)


def _round_seconds(index: faiss.Index, points: Array) -> float:
    """Estimate one round of k-means: index the words, then assign every point."""
    building, _ = best_of(lambda: index.add(points[:: POINTS // WORDS]), 1)
    searching, _ = best_of(lambda: index.search(points[1::300], 1), 1)
    return building + 300 * searching


def _photos(data_folder: Path) -> list[Path]:
    photos = sorted((data_folder / "oxford700/images").iterdir())
    return [photos[place] for place in np.random.default_rng(0).permutation(len(photos))[::-1]]


def _cached(path: Path, make: Callable[[], Array]) -> Array:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, make())
    return np.load(path)


def _sift(photos: Iterable[Path], scratch: Path) -> Array:
    def describe(photo: Path) -> Array:
        _, rows = cv2.SIFT_create().detectAndCompute(cv2.imread(photo, cv2.IMREAD_GRAYSCALE), None)
        return np.empty((0, 128), np.uint8) if rows is None else rows.astype(np.uint8)

    def load(photo: Path) -> Array:
        return _cached(scratch / "sift" / f"{photo.stem}.npy", partial(describe, photo))

    with using_threads(None):
        return np.concatenate(list(parallel_map(load, photos)))


def _root_sift(photos: list[Path], scratch: Path, count: int) -> Array:
    rows = np.random.default_rng(0).permutation(_sift(photos, scratch))[:count]
    shares = rows / np.maximum(rows.sum(axis=1, keepdims=True, dtype=np.float32), 1)
    return np.rint(512 * np.sqrt(shares)).clip(0, 255).astype(np.uint8)


def _queries(data_folder: Path, scratch: Path) -> Array:
    return _root_sift(_photos(data_folder)[:QUERY_IMAGES], scratch, QUERIES)


def _points(data_folder: Path, scratch: Path) -> Array:
    """Training descriptors, from the other end of the list than the queries' images."""
    photos = _photos(data_folder)[-340:]
    return _cached(scratch / "points.npy", lambda: _root_sift(photos, scratch, POINTS))


def trained_words(data_folder: Path, scratch: Path) -> Array:
    return _cached(scratch / "words.npy", lambda: kmeans(_points(data_folder, scratch), WORDS))


if __name__ == "__main__":
    main(ROWS)
