"""The peer of the whole-run benchmarks: the same experiment as a plain script, without keysieve.

    python benchmarks/script.py OXFORD WORK graph            # detect, train, assign, select, score
    python benchmarks/script.py OXFORD WORK strongest 0.25   # from the features and words in WORK

It uses all cores, and the fastest faiss index that `neighbors.py` finds at a recall of 0.97.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from scipy import sparse

WORDS, DEPTH, SAMPLE, ROUNDS = 100_000, 50, 1_200_000, 4
POOL = ThreadPoolExecutor(len(os.sched_getaffinity(0)))


def detect(path):
    sift = cv2.SIFT_create(0, 3, 0.04, 10, 1.6, descriptorType=cv2.CV_8U)
    keypoints, descriptors = sift.detectAndCompute(
        cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), None
    )
    points = np.array([(*k.pt, k.size, k.response) for k in keypoints], np.float32).reshape(-1, 4)
    return {
        "points": points,
        "descriptors": np.zeros((0, 128), "u1") if descriptors is None else descriptors,
    }


def root(descriptors):
    return np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1), dtype="f4")


def word_index(descriptors):
    import faiss

    sample = root(np.random.default_rng(0).choice(descriptors, SAMPLE, replace=False))
    clustering = faiss.Clustering(128, WORDS)
    clustering.niter, clustering.min_points_per_centroid = ROUNDS, 1
    clustering.train(sample, faiss.IndexHNSWFlat(128, 16))
    words = faiss.vector_to_array(clustering.centroids).reshape(WORDS, 128)
    index = faiss.index_factory(128, "IVF1024,PQ64x4fs,RFlat")
    index.train(words[::2])
    index.add(words)
    faiss.ParameterSpace().set_index_parameters(index, "nprobe=60,k_factor_rf=3")
    return index


def graph(image, gamma=18, n=3, c=10):
    from scipy.sparse.csgraph import connected_components

    points, words = image["points"], image["nearest"]
    count = len(points)
    if not count:
        return np.empty(0, int)
    starts = np.arange(count + 1) * DEPTH
    has = sparse.csr_array((np.ones(words.size, "i1"), words.ravel(), starts), (count, WORDS))
    shared = sparse.triu(has @ has.T, 1).tocoo()
    a, b, sigma = shared.row, shared.col, points[:, 2] / 2
    links = np.hypot(*(points[a, :2] - points[b, :2]).T) < c * (sigma[a] + sigma[b])
    links &= (sigma[a] < 2 * sigma[b]) & (sigma[b] < 2 * sigma[a])
    edges = sparse.coo_array((links[links], (a[links], b[links])), (count, count))
    labels = connected_components(edges, directed=False)[1]
    sizes = np.bincount(labels)[labels]
    kept = (sizes > 1) & (sizes <= gamma)
    alike = (sizes[a] == 1) & (sizes[b] == 1) & (shared.data > n)
    kept[a[alike]] = kept[b[alike]] = True
    return np.flatnonzero(kept)


def ranked(image, selector, budget, rng):
    points = image["points"]
    keys = {"strongest": points[:, 3], "largest": points[:, 2], "random": rng.random(len(points))}
    return np.argsort(-keys[selector])[: int(np.ceil(budget * len(points)))]


def mean_ap(truth, names, images, kept):
    words = [image["words"][rows] for image, rows in zip(images, kept, strict=True)]
    starts = np.cumsum([0, *map(len, words)])
    counts = sparse.csr_array(
        (np.ones(starts[-1], "f4"), np.concatenate(words), starts), (len(names), WORDS)
    ).tocsc()
    counts.sum_duplicates()
    idf = np.log(len(names) / np.maximum(np.diff(counts.indptr), 1))
    counts.data *= np.repeat(idf, np.diff(counts.indptr))
    lengths = np.sqrt(counts.power(2).sum(axis=1)) + 1e-9
    scores = []
    for query, box, positives, junk in truth:
        image = images[names.index(query)]
        xy = image["points"][:, :2]
        ids, tf = np.unique(
            image["words"][((xy >= box[:2]) & (xy <= box[2:])).all(axis=1)], return_counts=True
        )
        order = np.argsort(-(counts[:, ids] @ (tf * idf[ids])) / lengths)
        ranks = np.flatnonzero([names[i] in positives for i in order if names[i] not in junk])
        found = np.arange(len(ranks))
        scores.append(
            np.mean(
                (np.where(ranks, found / np.maximum(ranks, 1), 1) + (found + 1) / (ranks + 1)) / 2
            )
        )
    return np.mean(scores)


def read_truth(folder):
    for file in sorted(folder.glob("*_query.txt")):
        query, *box = file.read_text().split()
        good, ok, junk = (
            set(Path(str(file).replace("query.txt", f"{grade}.txt")).read_text().split())
            for grade in ("good", "ok", "junk")
        )
        yield query.removeprefix("oxc1_"), np.array(box, float), good | ok, junk


def main(oxford, work, selector, budget="1"):
    paths = sorted(Path(oxford, "images").glob("*.jpg"))
    names, truth = [path.stem for path in paths], list(read_truth(Path(oxford, "gt")))
    if selector == "graph":
        cv2.setNumThreads(1)
        images, queries = list(POOL.map(detect, paths)), {query for query, *_ in truth}
        pairs = zip(names, images, strict=True)
        index = word_index(
            np.vstack([i["descriptors"] for name, i in pairs if name not in queries])
        )
        Path(work).mkdir(parents=True, exist_ok=True)
        for name, image in zip(names, images, strict=True):
            nearest = index.search(root(image["descriptors"]), DEPTH)[1].astype(np.int32)
            image["words"] = nearest[:, 0]
            np.savez(Path(work, name), **image)
            image["nearest"] = nearest
        kept = list(POOL.map(graph, images))
    else:
        images, rng = (
            [dict(np.load(Path(work, f"{name}.npz"))) for name in names],
            np.random.default_rng(0),
        )
        kept = [ranked(image, selector, float(budget), rng) for image in images]
    print(mean_ap(truth, names, images, kept))


if __name__ == "__main__":
    main(*sys.argv[1:])
