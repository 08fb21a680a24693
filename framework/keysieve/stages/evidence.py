"""The photographs that may be learnt from, and the vocabularies that are trained on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from keysieve.arrays import Array, Record
from keysieve.cache import Entry
from keysieve.errors import KeysieveError
from keysieve.keys import digest, joined, random_stream
from keysieve.neighbors import kmeans
from keysieve.photos import Photo
from keysieve.runner import Runner
from keysieve.stages.bench import Bench
from keysieve.vocabulary import Transform, transformed

_SAMPLES_PER_WORD = 12
_FEWEST_SAMPLES = 50_000


def _point_count(bench: Bench, photo: Photo) -> int:
    return len(bench.detected(photo)["xy"])


@dataclass(eq=False)
class Evidence:
    """Distinct photographs in an order given by their content, and what to call them."""

    bench: Bench
    runner: Runner
    photos: Sequence[Photo]
    description: str

    def __post_init__(self) -> None:
        distinct = {photo.key: photo for photo in self.photos}
        self.photos = [distinct[key] for key in sorted(distinct)]

    @cached_property
    def key(self) -> str:
        return joined(self.bench.key, *map(self.bench.features_key, self.photos))

    @cached_property
    def counts(self) -> list[int]:
        """The number of keypoints in each photograph."""
        return self.runner.distribute("Detecting", partial(_point_count, self.bench), self.photos)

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
            features = self.bench.features(share[0])
            rng = random_stream(self.bench.seed, share[0].key, "sample")
            rows = rng.choice(len(features), share[1], replace=False)
            return transformed(features.descriptors[rows], features.metric, transform)

        return np.concatenate(list(self.runner.map("Sampling descriptors", draw, wanted)))

    def words(self, size: int, transform: Transform) -> tuple[str, Entry]:
        """A vocabulary's key and entry. Concurrent jobs train it only once."""
        bench = self.bench
        if self.photos and bench.features(self.photos[0]).metric == "hamming":
            transform = "none"  # Bits have no root, so one vocabulary serves both requests.

        def train() -> Record:
            points = self.sample(max(_FEWEST_SAMPLES, _SAMPLES_PER_WORD * size), transform)
            metric = bench.features(self.photos[0]).metric
            with self.runner.progress(f"Training {size:,} words"):
                centres = kmeans(points, size, metric=metric, seed=bench.seed)
            return {"centres": centres, "metric": metric, "transform": transform}

        key = digest(self.key, size, transform, bench.seed)
        return key, bench.cache.get_shared("vocabulary", key, train)
