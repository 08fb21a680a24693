"""Features of an image in memory, which remember where they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeAlias

import cv2
import numpy as np

from keysieve.contracts.detectors import Detector, StoredDetector
from keysieve.contracts.plugin import blaming
from keysieve.contracts.registry import make_plugin
from keysieve.core.arrays import Array
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Distance, Features
from keysieve.core.geometry import Size, fit_within, resize, size_of
from keysieve.core.settings import DEFAULT_MAX_SIZE
from keysieve.images.photos import Photo
from keysieve.stages.saved import descriptor_type
from keysieve.stages.workspace import KnownFeatures, Workspace

OpencvFeatures: TypeAlias = tuple[Sequence[cv2.KeyPoint], Array | None] | Sequence[cv2.KeyPoint]
"""What OpenCV's `detectAndCompute` returns, or its `detect`."""

_TO_RGB = {3: cv2.COLOR_BGR2RGB, 4: cv2.COLOR_BGRA2RGB}


@dataclass
class Unknown(StoredDetector):
    """Stands for the detector of features that arrived without one."""

    name: ClassVar[str] = "unknown"

    def read(self, photo: Photo) -> Features:
        raise KeysieveError("only the features that were passed in are known")


@dataclass(frozen=True, eq=False)
class ImageFeatures(Features):
    """`Features`, with what a selector may need of their image.

    Attributes:
        indices: After `select`, the row that each keypoint had in what it was selected from.
        weights: After `select`, each keypoint's weight, if the selector gives any.
        photo: A copy of the image at the size that it was detected at.
    """

    indices: Array | None = None
    weights: Array | None = None
    photo: Photo | None = field(default=None, repr=False)
    detector: Detector = field(default_factory=Unknown)
    max_size: int = 0
    device: str = "auto"

    def take(self, rows: Array) -> Self:
        """The keypoints at `rows`, which become their `indices`."""
        taken: dict[str, Any] = super().take(rows).columns()
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, indices=np.array(rows, np.intp), weights=weights, **taken)

    def known(self) -> KnownFeatures:
        """These features at the size that they were detected at."""
        working = self.resized(fit_within(self.image_size, self.max_size))
        # Without pixels, the positions stand for the image's content. They are never loaded.
        return KnownFeatures.of(self.photo or Photo("the features", self.xy), working)

    @cached_property
    def member(self) -> KnownFeatures:
        """`known`, made once for a collection that is passed in call after call."""
        return self.known()


def working_photo(image: Array, max_size: int) -> Photo:
    """A grey or RGB copy, which later changes to the caller's array don't reach."""
    if max_size < 0:
        raise KeysieveError(f"max_size={max_size} must be at least 0.")
    if not isinstance(image, np.ndarray):
        raise KeysieveError(
            f"The image must be a numpy array, not {type(image).__name__}. "
            "cv2.imread gives one, or None if it can't read the file."
        )
    channels = image.shape[2] if image.ndim == 3 else 1 if image.ndim == 2 else 0
    if image.dtype != np.uint8 or channels not in (1, 3, 4) or not image.size:
        raise KeysieveError(
            "The image must be uint8, and (H, W) grey, (H, W, 3) BGR or (H, W, 4) BGRA; this is "
            f"{image.dtype} of shape {image.shape}. skimage.img_as_ubyte converts other types."
        )
    small = resize(image, fit_within(size_of(image), max_size))
    if channels == 1:
        return Photo("the image", small.reshape(small.shape[:2]).copy())
    return Photo("the image", cv2.cvtColor(small, _TO_RGB[channels]))


def detector_from(detector: str | Detector, options: dict[str, Any]) -> Detector:
    """The detector that a caller named or made."""
    if isinstance(detector, str):
        made: Detector = make_plugin(Detector, detector, options)
        return made
    if not isinstance(detector, Detector) or options:
        raise KeysieveError(
            "The detector must be a name, such as 'sift', with any options, or else a "
            "keysieve.api.Detector without them."
        )
    return detector


def _detected(detector: Detector, image: Array, device: str) -> Features:
    with blaming(detector):
        return Workspace(detector, device=device).detect(image)


def traced(features: Features, **more: Any) -> ImageFeatures:
    """The features, with the other attributes of `ImageFeatures`."""
    more |= features.columns()
    return ImageFeatures(image_size=features.image_size, metric=features.metric, **more)


def detect(
    image: Array,
    detector: str | Detector = "fast_sift",
    *,
    max_size: int = DEFAULT_MAX_SIZE,
    device: str = "auto",
    **options: Any,
) -> ImageFeatures:
    """Find and describe the keypoints of an image. Positions are in the image's own pixels.

    Args:
        image: uint8 in OpenCV's layout: (H, W) grey, (H, W, 3) BGR, or BGRA (alpha is ignored).
        detector: A name from `keysieve plugins detectors`, or a `Detector`.
        max_size: Detect in a copy of at most this many pixels on the longer side; 0 for no limit.
        device: Where a detector or selector with a model puts it, such as "cpu" or "cuda".
        options: The named detector's options, such as `threshold=0.02`.
    """
    photo, plugin = working_photo(image, max_size), detector_from(detector, options)
    found = _detected(plugin, photo.load(color=plugin.color), device)
    found = found.resized(size_of(image))
    return traced(found, photo=photo, detector=plugin, max_size=max_size, device=device)


def adopt(
    features: Features | OpencvFeatures, image: Array | None, detector: str | Detector | None
) -> ImageFeatures:
    """Any features that a caller may have, joined with their image and detector if given."""
    plugin = None if detector is None else detector_from(detector, {})
    if not isinstance(features, Features):
        features = _from_opencv(features)
        if image is not None:
            features = replace(features, image_size=size_of(working_photo(image, 0).load()))
        if plugin is None and _is_sift(features.descriptors):
            plugin = detector_from("sift", {})
    own = features if isinstance(features, ImageFeatures) else traced(features.checked())
    if image is not None:
        own = replace(own, photo=working_photo(image, own.max_size))
        if size_of(image) != own.image_size:
            raise KeysieveError(
                f"The image is {size_of(image)} pixels, and the features are of one of "
                f"{own.image_size}. Pass the image that they were found in."
            )
    return own if plugin is None else _as_found_by(own, plugin)


def _are_keypoints(values: Any) -> bool:
    return hasattr(values, "__len__") and all(isinstance(v, cv2.KeyPoint) for v in values)


def _from_opencv(given: Any) -> Features:
    pair = (given, None) if _are_keypoints(given) else given
    if not (isinstance(pair, tuple | list) and len(pair) == 2 and _are_keypoints(pair[0])):
        raise KeysieveError(
            "Pass Features, such as keysieve.detect(image) gives, or OpenCV's keypoints, or the "
            "pair (keypoints, descriptors) that its detectAndCompute gives."
        )
    keypoints, descriptors = pair
    is_binary = descriptors is not None and descriptors.dtype == np.uint8
    metric: Distance = "hamming" if is_binary and not _is_sift(descriptors) else "l2"
    features = Features.from_cv2(keypoints, descriptors, (1, 1), metric=metric)
    width, height = np.ceil(features.xy.max(axis=0, initial=0)).astype(int).tolist()
    extent: Size = width + 1, height + 1
    return replace(features, image_size=extent)


def _is_sift(descriptors: Array | None) -> bool:
    return descriptors is not None and descriptors.shape[1:] == (128,) and _are_bytes(descriptors)


def _are_bytes(descriptors: Array) -> bool:
    return np.array_equal(descriptors, descriptors.clip(0, 255).astype(np.uint8))


def _as_found_by(features: ImageFeatures, detector: Detector) -> ImageFeatures:
    """OpenCV's SIFT gives its bytes as floats, which would not fit a model of the bytes."""
    sample = _detected(detector, np.zeros((1, 1), np.uint8), features.device)
    descriptors = features.descriptors
    if len(features) and not descriptors.size:
        return replace(features, detector=detector)
    if sample.descriptors.dtype == np.uint8 and _are_bytes(descriptors):
        descriptors = descriptors.astype(np.uint8)
    if not len(features):
        descriptors = sample.descriptors[:0]
    features = replace(features, descriptors=descriptors, metric=sample.metric, detector=detector)
    if descriptor_type(features) != descriptor_type(sample):
        raise KeysieveError(
            f"detector={detector.name} gives descriptors of {descriptor_type(sample)}, and these "
            f"are {descriptors.shape[1]} {descriptors.dtype}. Name the detector that found them."
        )
    return features
