"""VLAD and Fisher vectors against numpy and scikit-image, on real descriptors and equal threads.

    python benchmarks/encoders.py DATA SCRATCH [ROW ...]

DATA holds oxford700/images. SCRATCH keeps the features between runs.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.sparse import csc_array
from skimage.feature import fisher_vector as skimage_fisher_vector
from sklearn.mixture import GaussianMixture

from harness import Row, best_of, main
from keysieve.api import Array, Detector, Encoder, Features, make_plugin, photos_in, transformed
from keysieve.compute.threads import parallel_map, using_threads
from keysieve.core.settings import VocabularySettings
from keysieve.stages.fitted import Fitted
from keysieve.stages.training import Trainer
from keysieve.stages.training_set import TrainingSet
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import Cache
from keysieve_plugins.encoders import Fisher, Vlad
from keysieve_plugins.encoders._mixture import Mixture
from keysieve_plugins.encoders.fisher import fisher_vector

IMAGES = 50


def vlad(data_folder: Path, scratch: Path) -> list[Row]:
    """From SIFT descriptors to the vector, with and without the search for the nearest words.

    A run searches once an image and caches the words, so a sweep's other jobs are the second row.
    """
    encoder = Vlad()
    fitted, images = _fitted(encoder, data_folder, scratch)
    [vocabulary] = fitted.vocabularies.values()
    centres = vocabulary.centres / np.float32(512 if vocabulary.centres.dtype == np.uint8 else 1)
    halves = (centres**2).sum(axis=1) / 2
    known = {features: vocabulary.assign(features.descriptors, 1) for features in images}

    def ours(features: Features, *, search: bool) -> Array:
        words = vocabulary.assign(features.descriptors, 1) if search else known[features]
        context: Any = SimpleNamespace(vocabulary=lambda _: vocabulary, words=lambda _: words)
        return encoder.vector(features, context)

    def peer(features: Features, *, search: bool) -> Array:
        points, count = features.descriptors.astype(np.float32), len(features)
        points /= np.maximum(points.sum(axis=1, keepdims=True), 1)
        np.sqrt(points, out=points)
        ids = (points @ centres.T - halves).argmax(axis=1) if search else known[features].ids[:, 0]
        ones = np.ones(count, np.float32)
        members = csc_array((ones, ids, np.arange(count + 1)), (len(centres), count))
        sums = (members @ points - (members @ ones)[:, None] * centres).ravel()
        sums = np.copysign(np.sqrt(np.abs(sums)), sums)
        return sums / np.linalg.norm(sums)

    return [
        _compared(
            f"VLAD, 64 words, {'finding' if search else 'given'} the words",
            "numpy and scipy, float32",
            partial(ours, search=search),
            partial(peer, search=search),
            images,
        )
        for search in (True, False)
    ]


def fisher(data_folder: Path, scratch: Path) -> list[Row]:
    """From projected descriptors, which is what scikit-image takes, with one mixture for both."""
    fitted, images = _fitted(Fisher(), data_folder, scratch)
    state = fitted.state
    mixture = Mixture(state["weights"], state["means"], state["variances"])
    roots = (transformed(features.descriptors, "l2", "root") for features in images)
    projected = [points @ state["axes"] - state["offset"] for points in roots]

    def against(dtype: str) -> Row:
        gmm = GaussianMixture(len(mixture.weights), covariance_type="diag")
        gmm.weights_, gmm.means_, gmm.covariances_ = (part.astype(dtype) for part in mixture)
        gmm.precisions_cholesky_ = gmm.covariances_**-0.5
        return _compared(
            "Fisher vectors, 64 Gaussians of 64 dimensions",
            f"scikit-image fisher_vector, {dtype}",
            lambda points: fisher_vector(points, mixture),
            lambda points: skimage_fisher_vector(points, gmm, improved=True),
            projected,
        )

    return [against("float32"), against("float64")]


ROWS = [vlad, fisher]


def _fitted(encoder: Encoder, data_folder: Path, scratch: Path) -> tuple[Fitted, list[Features]]:
    photos = photos_in(data_folder / "oxford700/images")[:: 700 // IMAGES]
    workspace = Workspace(make_plugin(Detector, "sift"), 1024, cache=Cache(scratch / "cache"))
    with using_threads(None):
        images = TrainingSet(workspace, photos, "photographs")
        fitted = Trainer(images, VocabularySettings()).fit(encoder)
    return fitted, [features for features in map(workspace.features, photos) if len(features)]


def _compared(
    work: str,
    peer_name: str,
    ours: Callable[[Any], Array],
    peer: Callable[[Any], Array],
    images: Sequence[Any],
) -> Row:
    with using_threads(None):
        seconds, found = best_of(lambda: list(parallel_map(ours, images)), 7)
        peer_seconds, expected = best_of(lambda: list(parallel_map(peer, images)), 7)
    note = (
        f"{len(images)} images, {sum(map(len, images)):,} descriptors; "
        f"mean cosine with the peer's vectors {np.vecdot(found, expected).mean():.4f}"
    )
    return Row(work, peer_name, seconds, peer_seconds, note)


if __name__ == "__main__":
    main(ROWS)
