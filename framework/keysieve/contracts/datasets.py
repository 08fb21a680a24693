"""A dataset lists images and ground truth. The type of its data says which tasks can score it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from keysieve.contracts.plugin import Plugin
from keysieve.core.arrays import Record
from keysieve.core.errors import KeysieveError
from keysieve.images.photos import Photo, View

if TYPE_CHECKING:
    from keysieve.contracts.tasks import TaskContext

MIN_GROUPS = 5
"""The fewest groups that give an interval."""


@dataclass(frozen=True, eq=False)
class Split:
    """Items that are scored with one fitted selector, and the part that each image plays.

    Attributes:
        items: What is predicted and scored. Each has a text `id`, a text `group`, and its truth.
            Intervals treat only different groups as independent.
        stored: The images that are thinned.
        queries: The other images that predictions use. They are thinned with `apply_to=both`.
        training: The images that selectors and vocabularies may learn from. None may be a query.
        training_name: What to call those in messages.
        unseen: The images that a saved selector must not have learnt from, as ids by `Photo.key`.
            Unset: all stored and query images, and those that they were made from.
    """

    items: Sequence[Any]
    stored: Sequence[Photo]
    queries: Sequence[View] = ()
    training: Sequence[Photo] = ()
    training_name: str = "training images"
    unseen: Mapping[str, str] | None = None


class Data(ABC):
    """Images with their ground truth. To add a type of data, extend it as a dataclass."""

    synthetic: bool = False
    """Whether the images were made rather than taken. Results are marked so."""
    warnings: Sequence[str] = ()
    """Shown to the user, and stored with the result."""

    @abstractmethod
    def photos(self) -> Sequence[Photo]:
        """Every image, once. It must not read them."""

    @abstractmethod
    def splits(self, folds: int) -> Sequence[Split]:
        """The usual way to score it: one split, or several that share out the items.

        Several splits either store the same images, as up to `folds` folds, or each its own.
        """

    def group_noun(self) -> str:
        """What the report calls one of its groups, if that is not the dataset's word."""
        return ""

    def caveats(self) -> Sequence[str]:
        """Short limits of what its scores can show, to stand beside them."""
        return ()

    def check(self) -> None:  # noqa: B027
        """Raise `KeysieveError` if the ground truth can't be scored. It must not read images."""

    def verified(self) -> Self:
        """This data, once its ground truth has been checked against the images' content."""
        return self

    def labelled(self) -> Collection[str]:
        """The ids of the images without which the score would mean something else."""
        return {photo.id for photo in self.photos()}

    def without(self, ids: Collection[str]) -> Self:
        """This data less some images and the items that need them, for `skip_unreadable`."""
        raise KeysieveError(f"{type(self).__name__} can't leave images out. Restore them.")

    def identity(self) -> Sequence[object]:
        """All that scores depend on, but no paths. Only runs that share it are ranked together."""
        return [self]


class Dataset(Plugin, ABC):
    """A source of labelled images."""

    kind: ClassVar[str] = "dataset"
    group_noun: ClassVar[str] = "group"
    """What the report calls one of its groups, such as "sequence"."""

    @abstractmethod
    def load(self, seed: int) -> Data:
        """List the data without decoding it.

        Include images that the ground truth names but the disk lacks: the framework reports all
        missing and unreadable images at once.
        """

    def survey(self, data: Any, context: "TaskContext") -> Record:
        """Measure ground truth that the files lack. The result is cached, and goes to `complete`.

        The context stores all points of every image. They are the default detector's whatever
        the run tests, so that all runs are scored against one truth.
        """
        return {}

    def complete(self, data: Any, surveyed: Record) -> Data:
        """The data with what `survey` measured."""
        return checked_data(data)


def checked_data(returned: Any) -> Data:
    """What a dataset returned, or an error that says why it can't be scored."""
    if not isinstance(returned, Data):
        raise KeysieveError("it must return MatchingData, RetrievalData, or other Data")
    returned.check()
    return returned


def distinct(photos: Sequence[Photo]) -> list[Photo]:
    """Each image once, or an error if something else stands in for one."""
    if wrong := [photo for photo in photos if not isinstance(photo, Photo)]:
        raise KeysieveError(f"each image must be a Photo(id, path), not {wrong[0]!r:.80}")
    return list({(photo.id, photo.crop): photo for photo in photos}.values())
