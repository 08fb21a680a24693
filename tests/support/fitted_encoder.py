"""Drives an encoder through the framework's stages, on small copies of the embedded photographs."""

import cv2
import numpy as np

from keysieve.api import (
    Detector,
    Photo,
    View,
    benchmark_photographs,
    fit_within,
    make_plugin,
    size_of,
)
from keysieve.core.settings import VocabularySettings
from keysieve.stages.fitted import ImageContext
from keysieve.stages.training import Trainer
from keysieve.stages.training_set import TrainingSet
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import Cache, CacheEntry

BLANK = Photo("blank", np.full((120, 160, 3), 128, np.uint8))


def originals():
    images = [Photo(path.name, path).load(color=True) for path in benchmark_photographs()[:6]]
    small = [cv2.resize(image, fit_within(size_of(image), 256)) for image in images]
    return [Photo(str(number), image) for number, image in enumerate(small)]


def turned(photo):
    width, height = size_of(photo.source)
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), 6, 1.1)
    return Photo(f"{photo.id} turned", cv2.warpAffine(photo.source, turn, (width, height)))


class FittedEncoder:
    """`encoder`, fitted on six photographs and a blank image."""

    def __init__(self, encoder, detector="sift", cache=None, words=None):
        self.encoder, self.photos = encoder, [*originals(), BLANK]
        if isinstance(detector, str):
            detector = make_plugin(Detector, detector)
        self.workspace = Workspace(detector, max_size=1024, cache=Cache(cache))
        encoder.check(self.workspace.features(self.photos[0]))
        images = TrainingSet(self.workspace, self.photos, "photographs")
        self.fitted = Trainer(images, VocabularySettings(size=words)).fit(encoder)

    def context(self, photo, box=None, **more):
        return ImageContext(
            self.workspace, self.fitted, View(photo, box), self.fitted.state, **more
        )

    def code(self, photo, **more):
        context = self.context(photo, **more)
        return self.encoder.encode(context.features(), context)

    def index(self, **more):
        return CacheEntry.of(self.encoder.build(self.code(photo, **more) for photo in self.photos))

    def scores(self, queries):
        searcher = self.encoder.searcher(self.index())
        return np.array([searcher(self.code(photo, is_query=True)) for photo in queries])

    def found(self):
        """The best image for a turned copy of each photograph."""
        return self.scores(map(turned, self.photos[:-1])).argmax(axis=1).tolist()
