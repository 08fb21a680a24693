"""Collections whose ground truth is the number in each file's name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from keysieve.api import KeysieveError, Photo, Query, RetrievalData
from keysieve_plugins.datasets._files import renumbered, stem


@dataclass(frozen=True)
class Numbered:
    """The images below `root`, by number."""

    root: Path
    photos: dict[int, Photo]
    warnings: Sequence[str]

    @classmethod
    def find(cls, root: Path, photos: Sequence[Photo], *, prefix: str, example: str) -> Self:
        """Take the images named by a number, with or without `prefix` before it."""
        numbered: dict[int, Photo] = {}
        others = []
        for photo in photos:
            if not (match := re.fullmatch(rf"(?:{prefix})?(\d+)", stem(photo))):
                others.append(photo.id)
            elif (first := numbered.setdefault(int(match[1]), photo)) is not photo:
                raise KeysieveError(
                    f"{root}: {first.id} and {photo.id} have the same number. Point "
                    "dataset.root at a folder with one copy of each image."
                )
        if not numbered:
            raise KeysieveError(f"dataset.root: no image below {root} is named like {example}.")
        warnings = [
            f"Left out {len(others)} images not named like {example}, such as {name}."
            for name in others[:1]
        ]
        return cls(root, dict(sorted(numbered.items())), warnings)

    def require(self, number: int) -> Photo:
        """The image with this number. One that the disk lacks is added, to be reported."""
        if number not in self.photos:
            nearest = min(self.photos, key=lambda other: abs(other - number))
            path = renumbered(Path(self.photos[nearest].id), number)
            self.photos[number] = Photo(path.as_posix(), self.root / path)
        return self.photos[number]

    def data(self, queries: Sequence[Query]) -> RetrievalData:
        """The queries against all images, in the order of their numbers."""
        database = [self.photos[number] for number in sorted(self.photos)]
        ids = frozenset(photo.id for photo in database)
        return RetrievalData(database, queries, warnings=self.warnings, published=ids)
