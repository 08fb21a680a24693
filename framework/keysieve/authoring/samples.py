"""Small inputs for checking a plugin, made from the embedded photographs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from keysieve.contracts.datasets import Data
from keysieve.contracts.detectors import Detector
from keysieve.contracts.registry import registry
from keysieve.contracts.tasks import Task
from keysieve.core.arrays import Array
from keysieve.core.digests import digest
from keysieve.core.errors import KeysieveError
from keysieve.core.geometry import fit_within, resize, size_of
from keysieve.core.settings import VocabularySettings
from keysieve.images.photos import Photo
from keysieve.images.reading import read_image
from keysieve.images.samples import benchmark_photographs
from keysieve.stages.fitted import Kind
from keysieve.stages.selector_plan import check_plugin_fits
from keysieve.stages.training import Trainer
from keysieve.stages.training_set import TrainingSet
from keysieve.stages.workspace import KnownFeatures, Workspace
from keysieve.storage.cache import Cache

_SIZE = 320


@contextmanager
def unchanged(arrays: Sequence[Any]) -> Iterator[None]:
    """Refuse a block that writes to these arrays."""
    before = digest(*arrays)
    yield
    if digest(*arrays) != before:
        raise KeysieveError("it changes its input; work on a copy")


@dataclass(frozen=True, eq=False)
class Samples:
    """Two overlapping views of each of three photographs, and images with one keypoint and none.

    Their features are read-only, as they are in a run.
    """

    workspace: Workspace
    task: str
    photos: Sequence[Photo]
    cases: Mapping[str, Photo]

    @classmethod
    def make(cls, detector: Detector, task: str) -> Self:
        images: list[Array] = [read_image(path, color=True) for path in benchmark_photographs()[:3]]
        images = [resize(image, fit_within(size_of(image), _SIZE)) for image in images]
        images += [image[20:, 30:].copy() for image in images]
        images += [images[0][::-1].copy(), np.full_like(images[0], 128)]
        photos = [Photo(f"image {n}", image) for n, image in enumerate(images)]
        *_, lone, blank = photos
        workspace, known = Workspace(detector, _SIZE), {}
        for photo in photos:
            features = workspace.features(photo)
            rows = np.arange(len(features))[: {lone: 1, blank: 0}.get(photo)]
            known[photo] = KnownFeatures.of(photo, features.take(rows))
        cases = {"many keypoints": photos[0], "one keypoint": lone, "no keypoint": blank}
        return cls(replace(workspace, known=known), task, photos, cases)

    def fresh_workspace(self) -> Workspace:
        """A workspace that remembers no result, so that the plugin really runs again."""
        return replace(self.workspace, cache=Cache())

    def trainer(self) -> Trainer:
        """Fits on all of the images."""
        images = TrainingSet(self.workspace, self.photos, "sample photographs")
        return Trainer(images, VocabularySettings())

    def accepted(self, plugin: Kind) -> Kind:
        """The plugin, unless it refuses this detector's features."""
        check_plugin_fits(plugin, self.workspace.detector, self.workspace.features(self.photos[0]))
        return plugin


def data_for(task: Task) -> Data:
    """Data that the task scores, from a dataset that needs no options."""
    datasets: Any = registry().classes["dataset"].values()
    for dataset in datasets:
        with suppress(KeysieveError):
            if isinstance(data := dataset().load(0), task.data):
                return data
    raise KeysieveError(
        f"no dataset gives {task.data.__name__} without options, so only a run can check it"
    )
