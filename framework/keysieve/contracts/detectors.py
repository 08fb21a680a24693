"""A detector finds and describes an image's keypoints, once."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol

from keysieve.contracts.plugin import Plugin
from keysieve.core.arrays import Array, described
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features
from keysieve.images.photos import Photo


class Detector(Plugin, ABC):
    """Turns pixels into features. `detect` is called from several threads at once."""

    kind: ClassVar[str] = "detector"
    color: ClassVar[bool] = False
    """Whether `detect` takes RGB rather than grey."""
    is_sift: ClassVar[bool] = False
    """Whether its descriptors are SIFT's 128 bytes as OpenCV gives them, which COLMAP can match."""

    @abstractmethod
    def detect(self, image: Array) -> Features:
        """The features of a uint8 image, in its pixels."""


class PreparedImage(Protocol):
    """One image as a `TwoStepDetector` holds it between the steps, such as its scale space."""

    def locate(self) -> Features:
        """The keypoints, with descriptors of no columns."""

    def describe(self, keypoints: Features) -> Array:
        """A descriptor for each of some keypoints. None may depend on which others are given."""


class TwoStepDetector(Detector):
    """Locates first and describes on demand, so that only kept points need be described."""

    @abstractmethod
    def prepare(self, image: Array) -> PreparedImage:
        """Do the work on a uint8 image that both steps need."""

    def detect(self, image: Array) -> Features:
        prepared = self.prepare(image)
        return with_descriptors(checked_keypoints(prepared.locate()), prepared)


@dataclass(frozen=True, eq=False)
class StoredArrays:
    """What a file holds for some of an image's keypoints, besides what `Features` has room for.

    Attributes:
        arrays: Arrays by name. Those with an entry for each keypoint are cut to the kept ones.
        attributes: HDF5 attributes, by the name of their array; "." is the image, "/" the file.
        hloc: If the file is in hloc's form, its other arrays too, so that they pass unchanged.
    """

    arrays: Mapping[str, Array] = field(default_factory=dict)
    attributes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    hloc: Mapping[str, Array] | None = None


class StoredDetector(Detector):
    """Reads features that another program found, so it cannot detect in new pixels."""

    @abstractmethod
    def read(self, photo: Photo) -> Features:
        """The stored features of `photo`, in its original pixels."""

    def stored_arrays(self, photo: Photo, rows: Array) -> StoredArrays:
        """What else the file holds for these rows of `read`, for exports to pass on."""
        return StoredArrays()

    def detect(self, image: Array) -> Features:
        raise KeysieveError(
            f"detector={self.name} reads stored features and cannot detect in a new image."
        )


def checked_keypoints(returned: Any) -> Features:
    """What a detector returned, in its compact types, or an error that says what is wrong."""
    if not isinstance(returned, Features):
        raise KeysieveError(
            f"it must return Features, not {described(returned)}; Features.from_cv2 converts "
            "OpenCV's keypoints and descriptors"
        )
    return returned.checked()


def checked_features(returned: Any) -> Features:
    """As `checked_keypoints`, and there must be descriptors."""
    features = checked_keypoints(returned)
    if len(features) and not features.descriptors.size:
        raise KeysieveError("it must return a descriptor for each keypoint")
    return features


def with_descriptors(keypoints: Features, prepared: PreparedImage) -> Features:
    """Some of an image's located keypoints, described."""
    return checked_features(replace(keypoints, descriptors=prepared.describe(keypoints)))
