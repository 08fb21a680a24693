"""What selectors and encoders may ask for, and the objects that supply it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self, TypeVar

import numpy as np

from keysieve.contracts.plugin import Plugin
from keysieve.contracts.vocabulary import Assignment, Vocabulary, Words
from keysieve.core.arrays import Array, Record
from keysieve.core.features import Features
from keysieve.core.geometry import Box
from keysieve.images.photos import Photo

Item = TypeVar("Item")
Value = TypeVar("Value")


class ImageModel(Plugin, ABC):
    """A costly function of whole images, such as a CNN, as a dataclass of its options.

    The framework runs it in batches and caches each image's output, so that selectors, controls
    and reducers all share one pass.
    """

    kind: ClassVar[str] = "model"
    batch_size: ClassVar[int] = 16

    @abstractmethod
    def run(self, images: Sequence[Array]) -> Sequence[Array]:
        """One array for each (H, W, 3) uint8 RGB image."""


@dataclass(frozen=True)
class Needs:
    """What a plugin takes from its context. It gets, and pays for, just this.

    Attributes:
        image: It calls `context.image`.
        redetection: It calls `context.detect`, and perhaps `context.image`.
        words: The requests that it passes to `context.words` and `context.vocabulary`.
        models: The models that it passes to `context.output`.
        columns: Which of "size", "angle" and "response" the features must have.
        descriptors: False if a selector never reads them. It then also takes bare keypoints.
        words_from: If it is fitted on fewer images than this, it needs no words and gets none.
    """

    image: bool = False
    redetection: bool = False
    words: tuple[Words, ...] = ()
    models: tuple[ImageModel, ...] = ()
    columns: tuple[str, ...] = ()
    descriptors: bool = True
    words_from: int = 0

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(
            self.image or other.image,
            self.redetection or other.redetection,
            tuple(dict.fromkeys(self.words + other.words)),
            self.models + other.models,
            tuple(dict.fromkeys(self.columns + other.columns)),
            self.descriptors or other.descriptors,
            min((needs.words_from for needs in (self, other) if needs.words), default=0),
        )


class Context(Protocol):
    """One image, at the scale it was detected at. Rows line up with the features handed over."""

    @property
    def key(self) -> str:
        """A digest of the image's content, equal to its `Photo.key`."""

    @property
    def state(self) -> Record:
        """What the plugin's `fit` returned."""

    @property
    def rng(self) -> np.random.Generator:
        """A stream that depends only on the seed and the image's content."""

    @property
    def weights(self) -> Array | None:
        """The keypoints' weights, if a selector gave any."""

    @property
    def box(self) -> Box | None:
        """The part of a query image that is searched for, if not all of it."""

    @property
    def limit(self) -> int | None:
        """The most rows that will be kept of a ranking, if known. A selector may stop there."""

    @property
    def is_query(self) -> bool:
        """Whether the image is being encoded as a query rather than for the database."""

    def image(self, *, color: bool = False) -> Array:
        """The whole image as uint8, grey or RGB."""

    def detect(self, image: Array) -> Features:
        """Run the detector on other pixels."""

    def words(self, request: Words) -> Assignment:
        """The keypoints' nearest words. Where one was declared, a query may ask for more."""

    def vocabulary(self, request: Words) -> Vocabulary:
        """The vocabulary behind a request."""

    def output(self, model: ImageModel) -> Array:
        """The model's output for the image, cut to `box` first if there is one."""

    def with_state(self, state: Record) -> Self:
        """This context for a part of the plugin that has a state of its own."""


class Collection(Protocol):
    """The images that a plugin may learn from. It holds no query image and no label."""

    @property
    def photos(self) -> Sequence[Photo]:
        """The images, each once, in an order that depends only on their content."""

    @property
    def rng(self) -> np.random.Generator:
        """A stream that depends only on the seed."""

    def features(self, photo: Photo) -> Features:
        """All of an image's features, at the scale it was detected at."""

    def context(self, photo: Photo) -> Context:
        """An image's context, with an empty state."""

    def vocabulary(self, request: Words) -> Vocabulary:
        """The vocabulary behind a request."""

    def image(self, photo: Photo) -> Array:
        """An image in grey, at the scale it was detected at."""

    def detect(self, image: Array) -> Features:
        """Run the detector on other pixels."""

    def sample(self, count: int) -> Array:
        """About `count` descriptors drawn evenly from all images, or all if there are fewer."""

    def map(self, function: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
        """Apply `function` on all cores, with a progress bar, keeping the order."""


class Fittable(Plugin):
    """What selectors and encoders share. Each method is optional."""

    def for_task(self, task: str) -> Self:
        """This plugin with any defaults that depend on the task of that name filled in."""
        return self

    def needs(self) -> Needs:
        """What it takes from the context."""
        return Needs()

    def check(self, sample: Features) -> None:
        """Raise `KeysieveError` if features like these can't be handled. Runs before long work."""

    def training_photos(self) -> Sequence[Photo] | None:
        """Photographs to fit on instead of the dataset's. Any that are being scored are dropped."""
        return None

    def learns(self) -> bool:
        """Whether `fit` has anything to do with these options."""
        return type(self).fit is not Fittable.fit

    def fit(self, collection: Collection) -> Record:
        """Learn from unlabelled images; the result is cached and becomes `context.state`."""
        return {}
