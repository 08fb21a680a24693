"""Where work is done: the cache, the workers, the seed, and the per-image stages."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib import import_module
from typing import NamedTuple, Self

import cv2
import numpy as np

from keysieve.compute.runner import Runner
from keysieve.compute.threads import using_threads
from keysieve.compute.timing import timed
from keysieve.contracts.context import ImageModel
from keysieve.contracts.detectors import (
    Detector,
    PreparedImage,
    StoredDetector,
    TwoStepDetector,
    checked_features,
    checked_keypoints,
    with_descriptors,
)
from keysieve.contracts.plugin import Plugin, blaming
from keysieve.core.arrays import Array, Record, checked_record
from keysieve.core.digests import digest, joined
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features
from keysieve.core.files import mark_own
from keysieve.core.geometry import Size, fit_within, inside, resize, size_of
from keysieve.core.settings import Settings
from keysieve.images.photos import Photo, View
from keysieve.stages.models import Kind, has_setup, set_up
from keysieve.storage.cache import Cache, CacheEntry
from keysieve.storage.fingerprints import code_key, framework_key, plugin_key
from keysieve.storage.pruning import keep_within

_WARM_UP_SIZE = 256


class KnownFeatures(NamedTuple):
    """A photograph and a read-only copy of features that a caller already has for it."""

    photo: Photo
    entry: CacheEntry
    key: str

    @classmethod
    def of(cls, photo: Photo, features: Features) -> Self:
        record = {**features.to_record(), "original_size": features.image_size}
        return cls(photo, CacheEntry.of(record), digest(photo.key, record))


class _Located(threading.local):
    """The image that this thread last located in, kept so that describing need not decode it."""

    key = ""
    image: Array
    prepared: PreparedImage


_located = _Located()


def _imported_code(classes: Sequence[type]) -> list[str]:
    return [*map(code_key, classes)]


@dataclass(frozen=True, eq=False)
class Workspace:
    """Detects in images, and remembers the results. It pickles, so any worker can use it.

    Attributes:
        max_size: Images are shrunk to this working scale; 0 for never.
        cache: Unset: one in memory, which goes when the workspace does.
        known: Features that are taken as they are, and not detected.
        is_bare: A `TwoStepDetector` only locates, and `described` gives the descriptors of some.
        keeps_long_lists: Whether long lists of each point's nearest words go to disk.
    """

    detector: Detector
    max_size: int = 0
    seed: int = 0
    cache: Cache = field(default_factory=Cache)
    runner: Runner = field(default_factory=partial(Runner, quiet=True))
    device: str = "auto"
    known: Mapping[Photo, KnownFeatures] = field(default_factory=dict)
    is_bare: bool = False
    keeps_long_lists: bool = True
    _plugin_keys: dict[tuple[type, str], str] = field(default_factory=dict)

    @classmethod
    @contextmanager
    def open(
        cls, detector: Detector, settings: Settings, plugins: Sequence[Plugin], *, quiet: bool
    ) -> Iterator[Self]:
        """The cache and the threads or cluster that `settings` ask for, to run these plugins."""
        folder, runner = settings.cache_folder, Runner(quiet=quiet)
        mark_own(folder)
        with using_threads(settings.workers), ExitStack() as stack:
            if settings.scheduler is not None:
                from keysieve.compute.cluster import cluster_runner

                code = partial(_imported_code, [cls, *map(type, [detector, *plugins])])
                cluster = cluster_runner(settings.scheduler, folder, code, quiet=quiet)
                runner = stack.enter_context(cluster)
            cache = Cache(folder)
            yield cls(detector, settings.max_size, settings.seed, cache, runner, settings.device)
        if settings.cache_limit is not None:
            keep_within(folder, int(settings.cache_limit * 1e9))

    def key_of(self, plugin: Plugin) -> str:
        """A plugin's digest. It travels to workers, whose own view of the files may be older."""
        name = type(plugin), repr(plugin)
        if name not in self._plugin_keys:
            self._plugin_keys[name] = plugin_key(plugin)
        return self._plugin_keys[name]

    def ready(self, plugin: Kind) -> Kind:
        """The plugin, after its set-up step."""
        return set_up(plugin, self.key_of(plugin), self.device) if has_setup(plugin) else plugin

    @cached_property
    def _pixels_key(self) -> str:
        return joined(framework_key(), str(self.max_size), self.device)

    @cached_property
    def key(self) -> str:
        """A digest of all that features depend on, besides the image."""
        return joined(self._pixels_key, self.key_of(self.detector), str(self.is_bare))

    def features_key(self, photo: Photo) -> str:
        """A digest of one image's features."""
        if photo in self.known:
            return joined(self.key, self.known[photo].key)
        return joined(self.key, photo.key, photo.id if self.reads_stored else "")

    @cached_property
    def reads_stored(self) -> bool:
        """Whether features come from files, so that nothing can be detected again."""
        return isinstance(self.detector, StoredDetector)

    def image(self, photo: Photo, *, color: bool = False) -> Array:
        """The pixels at the working scale."""
        if color == self.detector.color and self._is_located(photo):
            return _located.image.copy()
        return self._shrunk(photo.load(color=color))

    def _is_located(self, photo: Photo) -> bool:
        return self.is_bare and _located.key == self.features_key(photo)

    def _shrunk(self, image: Array) -> Array:
        return resize(image, fit_within(size_of(image), self.max_size))

    def detect(self, image: Array) -> Features:
        """Run the detector on grey or RGB pixels as they are, without the cache."""
        if (image.ndim == 3) != self.detector.color:
            to = cv2.COLOR_GRAY2RGB if self.detector.color else cv2.COLOR_RGB2GRAY
            image = cv2.cvtColor(image, to)
        return checked_features(self.ready(self.detector).detect(image))

    def detected(self, photo: Photo) -> CacheEntry:
        """The features at the working scale, and the image's "original_size".

        "describe_seconds" is the part of the entry's time that keeping fewer points can save.
        """
        if photo in self.known:
            return self.known[photo].entry
        key = self.features_key(photo)
        if (entry := self.cache.find("features", key)) is not None:
            return entry
        with blaming(self.detector, photo.id):
            features, size, seconds, describing = self._timed_features(photo)
        record = {**features.to_record(), "original_size": size, "describe_seconds": describing}
        return self.cache.put("features", key, record, seconds)

    def kind(self, work: str) -> str:
        """A name under which `timed` warms up for work; none where no cache keeps the time."""
        return "" if self.cache.root is None else f"{work} {self.key}"

    def _timed_features(self, photo: Photo) -> tuple[Features, Size, float, float]:
        detector, kind = self.ready(self.detector), self.kind("detect")
        if isinstance(detector, StoredDetector):
            features, seconds = timed(lambda: checked_features(detector.read(photo)), kind)
            size = features.image_size
            return features.resized(fit_within(size, self.max_size)), size, seconds, 0

        def decode() -> tuple[Size, Array]:
            image = photo.load(color=detector.color)
            return size_of(image), self._shrunk(image)

        def warm_up() -> None:
            self.detect(resize(image, fit_within(size_of(image), _WARM_UP_SIZE)))

        import_module("keysieve.images.decoding")
        (size, image), decoding = timed(decode)
        if not isinstance(detector, TwoStepDetector):
            features, detecting = timed(lambda: self.detect(image), kind, warm_up)
            return features, size, decoding + detecting, 0
        prepared, preparing = timed(lambda: detector.prepare(image), kind, warm_up)
        features, locating = timed(lambda: checked_keypoints(prepared.locate()), kind)
        describing = 0.0
        if self.is_bare:
            vars(_located).update(key=self.features_key(photo), image=image, prepared=prepared)
        else:
            features, describing = timed(partial(with_descriptors, features, prepared), kind)
        return features, size, decoding + preparing + locating + describing, describing

    def described(self, photo: Photo, rows: Array) -> Array:
        """The descriptors of some rows of a bare workspace's keypoints."""
        detector, order = self.ready(self.detector), np.sort(rows).astype(np.int32)
        assert isinstance(detector, TwoStepDetector)

        def describe() -> Record:
            keypoints = self.features(photo).take(order)
            with blaming(detector, photo.id):
                if self._is_located(photo):
                    prepared = _located.prepared
                else:
                    prepared = detector.prepare(self.image(photo, color=detector.color))
                return {"descriptors": with_descriptors(keypoints, prepared).descriptors}

        entry = self.cache.get("descriptors", digest(self.features_key(photo), order), describe)
        return np.asarray(entry["descriptors"][np.searchsorted(order, rows)])

    def features(self, photo: Photo) -> Features:
        """The features at the working scale, as plugins see them."""
        return Features.from_record(self.detected(photo))

    def original_features(self, photo: Photo) -> Features:
        """The features in the original image's pixels, as they are scored and exported."""
        entry = self.detected(photo)
        width, height = entry["original_size"]
        return Features.from_record(entry).resized((width, height))

    def rows_in(self, view: View) -> Array | None:
        """The rows of a photograph's features that are in view; None for all."""
        if view.box is None:
            return None
        within = inside(self.original_features(view.photo).xy, view.box)
        return np.flatnonzero(within).astype(np.int32)

    def outputs(self, model: ImageModel, photos: Sequence[Photo]) -> list[CacheEntry]:
        """The model's "output" for each photo; those not yet cached run as one batch."""
        model_key = self.key_of(model)
        keys = [joined(self._pixels_key, model_key, photo.key) for photo in photos]
        found = {key: self.cache.find("outputs", key) for key in keys}
        entries = {key: entry for key, entry in found.items() if entry is not None}
        missing = {
            key: photo for key, photo in zip(keys, photos, strict=True) if key not in entries
        }
        if missing:
            images, decoding = timed(lambda: [self.image(p, color=True) for p in missing.values()])
            with blaming(model):
                run = self.ready(model).run
                outputs, running = timed(
                    lambda: run(images), self.kind(model_key), lambda: run(images[:1])
                )
                if not hasattr(outputs, "__len__") or len(outputs) != len(images):
                    raise KeysieveError("run must return a list with one array for each image")
                records = [checked_record({"output": output}, "run") for output in outputs]
            seconds = (decoding + running) / len(missing)
            for key, record in zip(missing, records, strict=True):
                entries[key] = self.cache.put("outputs", key, record, seconds)
        return [entries[key] for key in keys]

    def preview(self, photo: Photo, max_size: int) -> Array:
        """A small RGB copy for pictures."""

        def compute() -> Record:
            image = photo.load(color=True)
            return {"image": resize(image, fit_within(size_of(image), max_size))}

        key = joined(self._pixels_key, photo.key, str(max_size))
        image: Array = self.cache.get("previews", key, compute)["image"]
        return image
