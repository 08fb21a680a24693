"""INRIA Holidays (Jégou et al., ECCV 2008)."""

from dataclasses import dataclass
from typing import ClassVar

from keysieve.api import KeysieveError, Query, RetrievalData
from keysieve_plugins.datasets._numbered import Numbered
from keysieve_plugins.datasets._retrieval import RetrievalDataset


@dataclass
class Holidays(RetrievalDataset):
    """Retrieval on Holidays: image 100200 queries for 100201, 100202 and so on."""

    name: ClassVar[str] = "holidays"

    def read(self, seed: int) -> RetrievalData:
        """Group the images by hundreds. Each group's query is left out of its own ranking."""
        images = Numbered.find(*self.own_photos(), prefix="", example="100000.jpg")
        groups: dict[int, set[str]] = {}
        for number, photo in images.photos.items():
            groups.setdefault(number // 100 * 100, set()).add(photo.id)
        queries = []
        for number, members in groups.items():
            photo = images.require(number)
            positives, junk = frozenset(members - {photo.id}), frozenset([photo.id])
            queries.append(Query(str(number), photo, str(number // 100), positives, junk))
        if not any(query.positives for query in queries):
            raise KeysieveError(f"dataset.root: no query in {self.root} has another image to find.")
        return images.data(queries)
