"""The photographs that may be learnt from, and the vocabularies that are trained on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from keysieve.compute.neighbors import kmeans
from keysieve.contracts.vocabulary import Transform, transformed
from keysieve.core.arrays import Array, Record
from keysieve.core.digests import digest, joined, random_stream
from keysieve.core.errors import KeysieveError
from keysieve.images.photos import Photo
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import CacheEntry

_SAMPLES_PER_WORD = 12
_FEWEST_SAMPLES = 50_000


def _point_count(workspace: Workspace, photo: Photo) -> int:
    return len(workspace.detected(photo)["xy"])


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Photographs to learn from, and what to call them."""

    workspace: Workspace
    listed: Sequence[Photo]
    description: str

    @cached_property
    def photos(self) -> list[Photo]:
        """The listed photographs, each once, in an order given by their content."""
        distinct = {photo.key: photo for photo in self.listed}
        return [distinct[key] for key in sorted(distinct)]

    @cached_property
    def key(self) -> str:
        return joined(self.workspace.key, *map(self.workspace.features_key, self.photos))

    @cached_property
    def counts(self) -> list[int]:
        """The number of keypoints in each photograph."""
        return self.workspace.runner.distribute(
            "Detecting", partial(_point_count, self.workspace), self.photos
        )

    def sample(self, count: int, transform: Transform = "none") -> Array:
        """`count` descriptors, or all there are, each image giving its share."""
        total = sum(self.counts)
        if not total:
            raise KeysieveError(
                f"No keypoints to learn from in the {len(self.photos)} {self.description}."
            )
        ends = np.cumsum([0, *self.counts]) * min(count, total) // total
        wanted = [(p, int(n)) for p, n in zip(self.photos, np.diff(ends), strict=True) if n]

        def draw(share: tuple[Photo, int]) -> Array:
            features = self.workspace.features(share[0])
            rng = random_stream(self.workspace.seed, share[0].key, "sample")
            rows = rng.choice(len(features), share[1], replace=False)
            return transformed(features.descriptors[rows], features.metric, transform)

        return np.concatenate(list(self.workspace.runner.map("Sampling descriptors", draw, wanted)))

    def words(self, size: int, transform: Transform) -> CacheEntry:
        """A vocabulary's entry. Concurrent jobs train it only once."""
        workspace = self.workspace
        if self.photos and workspace.features(self.photos[0]).metric == "hamming":
            transform = "none"  # Bits have no root, so one vocabulary serves both requests.

        def train() -> Record:
            points = self.sample(max(_FEWEST_SAMPLES, _SAMPLES_PER_WORD * size), transform)
            metric = workspace.features(self.photos[0]).metric
            with workspace.runner.progress(f"Training {size:,} words"):
                centres = kmeans(points, size, metric=metric, seed=workspace.seed)
            return {"centres": centres, "metric": metric, "transform": transform}

        key = digest(self.key, size, transform, workspace.seed)
        return workspace.cache.get_shared("vocabulary", key, train)
