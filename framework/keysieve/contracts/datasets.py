"""A dataset lists images and ground truth. What it returns decides the task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from keysieve.arrays import Array
from keysieve.contracts.plugin import Plugin
from keysieve.geometry import Box
from keysieve.photos import Photo


@dataclass(frozen=True, eq=False)
class Pair:
    """Two views of one scene.

    Attributes:
        reference: The stored image, which a selector thins.
        homography: 3x3 map from the reference to the target. Without one, a match counts as
            correct when RANSAC verifies it.
        group: The sequence or source photograph; intervals treat groups as independent.
    """

    reference: Photo
    target: Photo
    homography: Array | None
    group: str

    @property
    def id(self) -> str:
        """The pair's name in results."""
        return f"{self.reference.id} -> {self.target.id}"


@dataclass(frozen=True, eq=False)
class Query:
    """A search, with the ids of the database images that answer it.

    Attributes:
        group: The landmark or object; intervals treat groups as independent.
        junk: Images that count neither way. A query left out of its own ranking lists itself.
        hard: In the Revisited protocol, the positives that are hard; the rest are easy.
        box: The part of the photograph that is searched for; None for all of it.
    """

    id: str
    photo: Photo
    group: str
    positives: frozenset[str]
    junk: frozenset[str] = frozenset()
    hard: frozenset[str] = frozenset()
    box: Box | None = None


@dataclass(frozen=True, eq=False)
class MatchingData:
    """Image pairs to match. `warnings` are shown to the user and stored with the result."""

    pairs: Sequence[Pair]
    synthetic: bool = False
    warnings: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class RetrievalData:
    """A database and queries against it.

    Attributes:
        protocol: "revisited" adds the easy, medium and hard mAP; "ukbench" adds the N-S score.
        crop_queries: Cut a query's box out before detection, rather than filter its keypoints.
        published: Images whose labels a published protocol fixes. Copies among them are scored
            as it says, with a warning, where others would stop the run or be left out.
    """

    database: Sequence[Photo]
    queries: Sequence[Query]
    protocol: Literal["oxford", "revisited", "ukbench"] = "oxford"
    crop_queries: bool = False
    synthetic: bool = False
    warnings: Sequence[str] = ()
    published: frozenset[str] = frozenset()


class Dataset(Plugin, ABC):
    """A source of labelled images."""

    kind: ClassVar[str] = "dataset"

    @abstractmethod
    def load(self, seed: int) -> MatchingData | RetrievalData:
        """List the data without decoding it.

        Include images that the ground truth names but the disk lacks: the framework reports all
        missing and unreadable images at once.
        """
