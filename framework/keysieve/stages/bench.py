"""Per-image stages behind the cache. A `Bench` pickles, so any worker can run them."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module

import cv2

from keysieve.arrays import Array, Record
from keysieve.cache import Cache, Entry
from keysieve.contracts.context import ImageModel
from keysieve.contracts.detectors import Detector, StoredDetector
from keysieve.errors import ImageError, KeysieveError
from keysieve.features import Features
from keysieve.fingerprints import framework_key, plugin_key
from keysieve.geometry import Box, Size, fit_within, resize, size_of
from keysieve.keys import joined
from keysieve.parallel import as_one_task
from keysieve.photos import Photo
from keysieve.timing import timed
from keysieve.vocabulary import Vocabulary

_REHEARSAL_SIZE = 256


def cropped(photo: Photo, box: Box | None) -> Photo:
    """`photo` cut to `box`, rounded to whole pixels as the Revisited protocol's code does."""
    if box is None:
        return photo
    left, top = max(0, round(box[0])), max(0, round(box[1]))
    right, bottom = max(left + 1, round(box[2])), max(top + 1, round(box[3]))
    return replace(photo, crop=(left, top, right, bottom))


@dataclass(frozen=True, eq=False)
class Bench:
    """Detects at a working scale of at most `max_size` pixels, and remembers the results."""

    cache: Cache
    detector: Detector
    max_size: int
    seed: int

    @cached_property
    def _pixels_key(self) -> str:
        return joined(framework_key(), str(self.max_size))

    @cached_property
    def key(self) -> str:
        """A digest of all that features depend on, besides the image."""
        return joined(self._pixels_key, plugin_key(self.detector))

    def features_key(self, photo: Photo) -> str:
        """A digest of one image's features."""
        return joined(self.key, photo.key, photo.id if self.reads_stored else "")

    @cached_property
    def reads_stored(self) -> bool:
        """Whether features come from files, so that nothing can be detected again."""
        return isinstance(self.detector, StoredDetector)

    def image(self, photo: Photo, *, color: bool = False) -> Array:
        """The pixels at the working scale."""
        return self._shrunk(photo.load(color=color))

    def _shrunk(self, image: Array) -> Array:
        return resize(image, fit_within(size_of(image), self.max_size))

    def detect(self, image: Array) -> Features:
        """Run the detector on grey or RGB pixels as they are, without the cache."""
        if (image.ndim == 3) != self.detector.color:
            to = cv2.COLOR_GRAY2RGB if self.detector.color else cv2.COLOR_RGB2GRAY
            image = cv2.cvtColor(image, to)
        return self.detector.detect(image).checked()

    def detected(self, photo: Photo) -> Entry:
        """The features at the working scale, and the image's "original_size"."""

        key = self.features_key(photo)
        if (entry := self.cache.find("features", key)) is not None:
            return entry
        try:
            features, size, seconds = self._timed_features(photo)
        except ImageError:
            raise
        except KeysieveError as error:
            raise KeysieveError(f"{photo.id}: detector={self.detector.name}: {error}") from error
        record = {**features.to_record(), "original_size": size}
        return self.cache.put("features", key, record, seconds)

    def kind(self, work: str) -> str:
        """A name under which `timed` rehearses work; none where no cache keeps the time."""
        return "" if self.cache.root is None else f"{work} {self.key}"

    def _timed_features(self, photo: Photo) -> tuple[Features, Size, float]:
        detector, kind = self.detector, self.kind("detect")
        if isinstance(detector, StoredDetector):
            features, seconds = timed(lambda: detector.read(photo).checked(), kind)
            size = features.image_size
            return features.resized(fit_within(size, self.max_size)), size, seconds

        def decode() -> tuple[Size, Array]:
            image = photo.load(color=detector.color)
            return size_of(image), self._shrunk(image)

        def rehearse() -> None:
            self.detect(resize(image, fit_within(size_of(image), _REHEARSAL_SIZE)))

        import_module("keysieve.decoding")
        (size, image), decoding = timed(decode)
        features, detecting = timed(lambda: self.detect(image), kind, rehearse)
        return features, size, decoding + detecting

    def features(self, photo: Photo) -> Features:
        """The features at the working scale, as plugins see them."""
        return Features.from_record(self.detected(photo))

    def original_features(self, photo: Photo) -> Features:
        """The features in the original image's pixels, as they are scored and exported."""
        entry = self.detected(photo)
        width, height = entry["original_size"]
        return Features.from_record(entry).resized((width, height))

    def assigned(self, photo: Photo, vocabulary: Vocabulary, count: int) -> Entry:
        """The "ids" and "distances" of at least each keypoint's `count` nearest words."""
        count = vocabulary.searched(count)
        search = f"{count} {vocabulary.is_approximate}"
        key = joined(self.features_key(photo), vocabulary.key, search)
        if (entry := self.cache.find("words", key)) is None:
            descriptors = self.features(photo).descriptors
            vocabulary.index()
            with as_one_task() if self.cache.root else nullcontext():  # Its time is a thread's.
                entry = self.cache.get(
                    "words", key, lambda: vocabulary.assign(descriptors, count)._asdict()
                )
        return entry

    def outputs(self, model: ImageModel, model_key: str, photos: Sequence[Photo]) -> list[Entry]:
        """The model's "output" for each photo; those not yet cached run as one batch."""
        keys = [joined(self._pixels_key, model_key, photo.key) for photo in photos]
        found = {key: self.cache.find("outputs", key) for key in keys}
        entries = {key: entry for key, entry in found.items() if entry is not None}
        missing = {
            key: photo for key, photo in zip(keys, photos, strict=True) if key not in entries
        }
        if missing:
            images, decoding = timed(lambda: [self.image(p, color=True) for p in missing.values()])
            outputs, running = timed(
                lambda: model.run(images), self.kind(model_key), lambda: model.run(images[:1])
            )
            seconds = (decoding + running) / len(missing)
            for key, output in zip(missing, outputs, strict=True):
                entries[key] = self.cache.put("outputs", key, {"output": output}, seconds)
        return [entries[key] for key in keys]

    def preview(self, photo: Photo, max_size: int) -> Array:
        """A small RGB copy for pictures."""

        def compute() -> Record:
            image = photo.load(color=True)
            return {"image": resize(image, fit_within(size_of(image), max_size))}

        key = joined(self._pixels_key, photo.key, str(max_size))
        image: Array = self.cache.get("previews", key, compute)["image"]
        return image
