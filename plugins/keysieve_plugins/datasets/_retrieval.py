"""What all retrieval datasets share: a root, distractors, and queries made from groups."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from keysieve.api import Dataset, KeysieveError, MatchingData, Photo, Query, RetrievalData, option
from keysieve_plugins.datasets._files import existing, fold, root_folder, some_photos


@dataclass
class RetrievalDataset(Dataset):
    """A retrieval dataset whose database can be padded with unrelated images."""

    group_noun: ClassVar[str] = "object"
    root: str | None = option(None, "The dataset's folder")
    distractors: str | None = option(None, "Folder of unrelated images to add to the database")

    @abstractmethod
    def read(self, seed: int) -> MatchingData | RetrievalData:
        """The data without the distractors."""

    def load(self, seed: int) -> MatchingData | RetrievalData:
        """The data, with the distractors at the end of its database."""
        data = self.read(seed)
        if not self.distractors:
            return data
        if isinstance(data, MatchingData):
            raise KeysieveError("dataset.distractors has no use on image pairs. Leave it out.")
        taken = {fold(photo.id) for photo in (*data.database, *(q.photo for q in data.queries))}
        extra, prefix = self.distractor_photos(self.distractors), "distractors/"
        while any(fold(prefix + photo.id) in taken for photo in extra):
            prefix = f"_{prefix}"
        renamed = [replace(photo, id=prefix + photo.id) for photo in extra]
        return replace(data, database=[*data.database, *renamed])

    def distractor_photos(self, folder: str) -> list[Photo]:
        """The images of the distractor folder."""
        return some_photos(existing(folder, "distractors"), "distractors")

    def own_photos(self) -> tuple[Path, list[Photo]]:
        """The root and its images, less those of a distractor folder inside it."""
        root = root_folder(self.root, self.name)
        photos = some_photos(root)
        if not self.distractors:
            return root, photos
        extra = existing(self.distractors, "distractors").resolve()
        if root.resolve().is_relative_to(extra):
            raise KeysieveError(
                f"dataset.distractors: {extra} holds the dataset itself. Name a folder of "
                "unrelated images."
            )
        if extra.is_relative_to(root.resolve()):
            inside = f"{extra.relative_to(root.resolve()).as_posix()}/"
            photos = [photo for photo in photos if not photo.id.startswith(inside)]
        return root, photos


def query_ids(names: Iterable[str]) -> list[str]:
    """Turn names into distinct file names, also on a disk that ignores letter case."""
    ids, seen = [], Counter[str]()
    for name in names:
        name = base = "".join("_" if c in '/\\:*?"<>|#' else c for c in name)[-80:].lstrip(".")
        while seen[fold(name)]:
            seen[fold(base)] += 1
            name = f"{base}_{seen[fold(base)]}"
        seen[fold(name)] += 1
        ids.append(name)
    return ids


def group_queries(groups: Mapping[str, Sequence[Photo]], *, finds_itself: bool) -> list[Query]:
    """Each image that has a partner, as a query for its group, in the order of the groups."""
    members = [(group, p) for group, photos in groups.items() if len(photos) > 1 for p in photos]
    everyone = {group: frozenset(photo.id for photo in photos) for group, photos in groups.items()}
    ids = query_ids(photo.id.rpartition(".")[0] for _, photo in members)
    queries = []
    for name, (group, photo) in zip(ids, members, strict=True):
        junk = frozenset(() if finds_itself else [photo.id])
        queries.append(Query(name, photo, group, everyone[group] - junk, junk))
    return queries
