"""A detector finds and describes an image's keypoints, once."""

from abc import ABC, abstractmethod
from typing import ClassVar

from keysieve.arrays import Array
from keysieve.contracts.plugin import Plugin
from keysieve.errors import KeysieveError
from keysieve.features import Features
from keysieve.photos import Photo


class Detector(Plugin, ABC):
    """Turns pixels into features. `detect` is called from several threads at once."""

    kind: ClassVar[str] = "detector"
    color: ClassVar[bool] = False
    """Whether `detect` takes RGB rather than grey."""

    @abstractmethod
    def detect(self, image: Array) -> Features:
        """The features of a uint8 image, in its pixels."""


class StoredDetector(Detector):
    """Reads features that another program found, so it cannot detect in new pixels."""

    @abstractmethod
    def read(self, photo: Photo) -> Features:
        """The stored features of `photo`, in its original pixels."""

    def detect(self, image: Array) -> Features:
        raise KeysieveError(
            f"detector={self.name} reads stored features and cannot detect in a new image."
        )
