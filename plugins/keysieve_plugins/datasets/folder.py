"""A user's own labelled photographs."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from keysieve.api import KeysieveError, Photo, RetrievalData, find_files, option
from keysieve_plugins.datasets._files import PhotoFinder, existing, fold
from keysieve_plugins.datasets._labels import read_labels
from keysieve_plugins.datasets._retrieval import RetrievalDataset, group_queries


@dataclass
class Folder(RetrievalDataset):
    """Retrieval on your own photographs: one subfolder per object, or a CSV of labels."""

    name: ClassVar[str] = "folder"

    labels: str | None = option(None, "CSV of images and labels; unset for labels.csv, if any")
    label_column: str | None = option(None, "The CSV's column of labels, where it has several")
    na: str | None = option(
        None,
        "What the labels NA, NaN, none and null mean; unset to refuse them",
        choices=("label", "distractor"),
    )
    depth: int | None = option(
        None,
        "Levels of subfolders that together name an object; unset for 1, if that is plain",
        minimum=1,
    )

    def read(self, seed: int) -> RetrievalData:
        """Make each image with a partner a query, left out of its own ranking."""
        root, photos = self.own_photos()
        warnings = []
        if table := self.labels_file(root):
            labels = read_labels(table, PhotoFinder(root, photos), self.label_column, self.na)
            if unlisted := [photo.id for photo in photos if photo not in labels]:
                warnings.append(
                    f"{len(unlisted)} images that {table.name} doesn't list, such as "
                    f"{unlisted[0]}, serve as distractors."
                )
            sizes = Counter(filter(None, labels.values()))
            if lone := [label for label, size in sizes.items() if size == 1]:
                warnings.append(
                    f"{len(lone)} label(s) in {table.name}, such as {lone[0]!r}, have one image, "
                    "which serves as a distractor. Check their spelling."
                )
        else:
            labels = folder_labels(photos, self.depth or 1)
            if self.depth is None:
                refuse_unclear_folders(root, labels)
            warnings += split_objects(labels)

        database = sorted({*photos, *labels}, key=lambda photo: photo.id)
        groups = defaultdict(list)
        for photo in database:
            if label := labels.get(photo):
                groups[label].append(photo)
        queries = group_queries(groups, finds_itself=False)
        if not queries:
            raise KeysieveError(
                f"No object in {table or root} has two images, so there is nothing to search for. "
                "Put each object's photographs in a subfolder, or give them one label in "
                "labels.csv. For photographs without labels, use dataset=views."
            )
        return RetrievalData(database, queries, warnings=warnings)

    def labels_file(self, root: Path) -> Path | None:
        """The CSV that the options name, or else the labels.csv nearest to the root."""
        if self.labels:
            inside = root / self.labels
            return inside if inside.is_file() else existing(self.labels, "labels")
        found = [path for path in find_files(root) if fold(path.name) == "labels.csv"]
        found = [path for path in found if path.parent == root] or found
        if len(found) > 1:
            raise KeysieveError(
                f"Both {found[0]} and {found[1]} could hold the labels. Choose with "
                "dataset.labels=FILE."
            )
        if self.label_column and not found:
            raise KeysieveError("dataset.label_column needs a CSV: add dataset.labels=FILE.")
        return found[0] if found else None


def folder_labels(photos: Sequence[Photo], depth: int) -> dict[Photo, str | None]:
    """Each image's first `depth` folders, below any folders that hold all of the images."""
    folders = [photo.id.split("/")[:-1] for photo in photos]
    levels = list(zip(*folders, strict=False))
    shared = next((n for n, names in enumerate(levels) if len(set(names)) > 1), len(levels))
    return {
        photo: "/".join(parts[shared : shared + depth]) or None
        for photo, parts in zip(photos, folders, strict=True)
    }


def refuse_unclear_folders(root: Path, labels: Mapping[Photo, str | None]) -> None:
    """Refuse a folder that would count as one object, and looks like a folder of several."""
    places: dict[str, Counter[str]] = defaultdict(Counter)
    for photo, label in labels.items():
        if label:
            above, _, below = f"/{photo.id}".partition(f"/{label}/")
            places[f"{above}/{label}"[1:]][below.rpartition("/")[0]] += 1
    for folder, counts in places.items():
        direct = counts.pop("", 0)
        if len(counts) > 1 and counts.total() > direct:
            first, second, *_ = counts
            raise KeysieveError(
                f"{root / folder} holds subfolders such as {first} and {second}, which could be "
                "one object or several. If they are several, name that folder as dataset.root, "
                "give the labels in labels.csv, or set dataset.depth=2. If they are one, set "
                "dataset.depth=1."
            )
        if fold(folder.rpartition("/")[2]) in ("distractor", "distractors"):
            raise KeysieveError(
                f"{root / folder} would count as one object. If its images are unrelated, add "
                f"dataset.distractors={root / folder}. If they show one, set dataset.depth=1."
            )


def split_objects(labels: Mapping[Photo, str | None]) -> list[str]:
    """A warning if two objects' folders have one name, as in train/mug and test/mug."""
    first: dict[str, str] = {}
    for label in filter(None, labels.values()):
        if (other := first.setdefault(fold(label.rpartition("/")[2]), label)) != label:
            return [
                f"{other} and {label} count as different objects. If they are the same, merge "
                "the folders or give the labels in labels.csv."
            ]
    return []
