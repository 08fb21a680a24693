"""Small inputs for checking a plugin, made from the embedded photographs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from keysieve.arrays import Array
from keysieve.contracts.context import Task
from keysieve.contracts.detectors import Detector
from keysieve.errors import KeysieveError
from keysieve.geometry import fit_within, resize, size_of
from keysieve.given import Given, GivenBench, Scratch
from keysieve.images import read_image
from keysieve.keys import digest
from keysieve.photos import Photo
from keysieve.plan import check_plugin_fits
from keysieve.runner import Runner
from keysieve.samples import benchmark_photographs
from keysieve.settings import VocabularySettings
from keysieve.stages.bench import Bench
from keysieve.stages.evidence import Evidence
from keysieve.stages.fitted import Kind
from keysieve.stages.training import Trainer

_SIZE = 320


@contextmanager
def unchanged(arrays: Sequence[Array]) -> Iterator[None]:
    """Refuse a block that writes to these arrays."""
    before = digest(*arrays)
    yield
    if digest(*arrays) != before:
        raise KeysieveError("it changes its input; work on a copy")


class Rig:
    """Two overlapping views of each of three photographs, and images with one keypoint and none.

    Their features are read-only, as they are in a run.
    """

    def __init__(self, detector: Detector, task: Task) -> None:
        self.task, self.runner = task, Runner(quiet=True)
        images = [read_image(path, color=True) for path in benchmark_photographs()[:3]]
        images = [resize(image, fit_within(size_of(image), _SIZE)) for image in images]
        self.images = [*images, *(image[20:, 30:].copy() for image in images)]
        self.images += [images[0][::-1].copy(), np.full_like(images[0], 128)]
        self.photos = [Photo(f"image {n}", image) for n, image in enumerate(self.images)]
        *_, lone, blank = self.photos
        self.cases = {"many keypoints": self.photos[0], "one keypoint": lone, "no keypoint": blank}

        bench, given = Bench(Scratch(), detector, _SIZE, 0), {}
        for photo in self.photos:
            features = bench.features(photo)
            rows = np.arange(len(features))[: {lone: 1, blank: 0}.get(photo)]
            given[photo] = Given.of(photo, features.take(rows))
        self.bench = GivenBench(Scratch(), detector, _SIZE, 0, given)

    def fresh_bench(self) -> GivenBench:
        """A bench that remembers no result, so that the plugin really runs again."""
        return replace(self.bench, cache=Scratch())

    def trainer(self) -> Trainer:
        """Fits on all of the images."""
        evidence = Evidence(self.bench, self.runner, self.photos, "sample photographs")
        return Trainer(evidence, VocabularySettings())

    def accepted(self, plugin: Kind) -> Kind:
        """The plugin, unless it refuses this detector's features."""
        check_plugin_fits(plugin, self.bench.detector, self.bench.features(self.photos[0]))
        return plugin
