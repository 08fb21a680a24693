"""Landmark ground truth in its three forms: text lists, MATLAB files and pickles."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from keysieve.api import Box, KeysieveError, read_text
from keysieve_plugins.datasets._files import fold, split_fields
from keysieve_plugins.datasets._pickles import read_plain_pickle

_LIST_FILE = re.compile(r"(.+)_(query|good|ok|junk)\.txt")
_LABELS = ("good", "ok", "easy", "hard", "junk")
_GENERAL_TAGS = {"oxford", "general", ""}


@dataclass(frozen=True)
class Labels:
    """One query's ground truth. `lists` holds image names under good, ok, easy, hard and junk."""

    id: str
    landmark: str
    image: str
    box: Box
    lists: Mapping[str, Sequence[str]] = field(repr=False)


@dataclass(frozen=True)
class GroundTruth:
    """The queries in a file or folder. `images` is the database, where the form lists one."""

    source: Path
    queries: Sequence[Labels]
    images: Sequence[str] | None = None

    @property
    def revisited(self) -> bool:
        """Whether the positives are graded easy and hard."""
        return all("easy" in query.lists for query in self.queries)


def read_ground_truth(path: Path) -> GroundTruth:
    """Read a folder of text lists, a .mat file or a .pkl file."""
    if path.is_dir():
        return _read_lists(path)
    if path.suffix.lower() not in (".mat", ".pkl"):
        raise KeysieveError(f"{path}: ground truth is a .pkl, a .mat, or a folder of text lists.")
    try:
        if path.suffix.lower() == ".pkl":
            return _from_indices(path, read_plain_pickle(path), first=0)
        from scipy.io import loadmat

        return _from_indices(path, loadmat(path, simplify_cells=True), first=1)
    except KeysieveError:
        raise
    except Exception as error:  # Both parsers raise nearly any type on a damaged file.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise KeysieveError(
            f"{path} is not readable as ground truth ({cause}). Replace it with a fresh copy."
        ) from error


def _read_lists(folder: Path) -> GroundTruth:
    files: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(".") and (match := _LIST_FILE.fullmatch(fold(path.name))):
            files[match[1]][match[2]] = path
    queries = []
    for name, paths in sorted(files.items()):
        if lacking := sorted({"query", "good", "ok", "junk"} - paths.keys()):
            raise KeysieveError(
                f"{folder} lacks {', '.join(f'{name}_{kind}.txt' for kind in lacking)}. Each "
                "query needs its query, good, ok and junk files; the last three may be empty."
            )
        image, box = _read_query(paths.pop("query"))
        lists = {label: _read_names(path) for label, path in paths.items()}
        queries.append(Labels(name, re.sub(r"_\d+$", "", name), image, box, lists))
    return GroundTruth(folder, queries)


def _read_names(path: Path) -> list[str]:
    names = (line.strip().strip("\"',; \t") for line in read_text(path).splitlines())
    return [_image_name(name) for name in names if name and not name.startswith("#")]


def _image_name(name: str) -> str:
    # Oxford's query files put this before the name of the image.
    return name[5:] if name[:5].lower() == "oxc1_" else name


def _read_query(path: Path) -> tuple[str, Box]:
    found = []
    for line in read_text(path).splitlines():
        fields = split_fields(line)
        try:
            if len(fields) > 4 and not fields[0].startswith("#"):
                found.append((" ".join(fields[:-4]), [float(edge) for edge in fields[-4:]]))
        except ValueError:
            continue  # A title or a header.
    if len(found) != 1:
        raise KeysieveError(
            f"{path} must hold one line: the image's name, then its box's left, top, right and "
            f"bottom. It has {len(found)} such lines."
        )
    return _image_name(found[0][0]), _box(found[0][1], path)


def _box(edges: Any, source: Path) -> Box:
    left, top, right, bottom = (float(edge) for edge in np.ravel(edges))
    if not (np.isfinite([left, top, right, bottom]).all() and left <= right and top <= bottom):
        raise KeysieveError(
            f"{source}: {left} {top} {right} {bottom} is not a box. Give left, top, right and "
            "bottom, not a width and height."
        )
    return left, top, right, bottom


def _from_indices(path: Path, content: Mapping[str, Any], first: int) -> GroundTruth:
    """Ground truth whose lists are indices, counted from `first`, into a list of images."""
    images = [str(name).strip() for name in np.ravel(content["imlist"])]

    def named(indices: Any) -> list[str]:
        rows = [int(index) - first for index in np.ravel(indices)]
        if not all(0 <= row < len(images) for row in rows):
            raise ValueError(f"an index lies outside its {len(images)} images")
        return [images[row] for row in rows]

    entries = [content["gnd"]] if isinstance(content["gnd"], Mapping) else list(content["gnd"])
    lists = [{key: named(entry[key]) for key in _LABELS if key in entry} for entry in entries]
    if not lists or not all(labels.keys() - {"junk"} for labels in lists):
        raise ValueError("it lists no positives")
    if "qimlist" in content:
        names = [str(name).strip() for name in np.ravel(content["qimlist"])]
    else:
        names = named(content["qidx"])
    queries, seen = [], Counter[str]()
    for image, entry, labels, landmark in zip(
        names, entries, lists, _landmarks(lists), strict=True
    ):
        seen[landmark] += 1
        box = _box(entry["bbx"], path)
        queries.append(Labels(f"{landmark}_{seen[landmark]}", landmark, image, box, labels))
    return GroundTruth(path, queries, images)


def _landmarks(lists: Sequence[Mapping[str, Sequence[str]]]) -> list[str]:
    """Name each query's landmark, which .mat and .pkl files don't record.

    Queries that share most of their labelled images show one landmark. It takes the commonest tag
    in the file names of its positives (all_souls in all_souls_000013).
    """
    known: dict[str, set[str]] = {}
    names = []
    for labels in lists:
        labelled = {image for images in labels.values() for image in images}
        shared = {name: len(labelled & images) for name, images in known.items()}
        name = max(shared, key=shared.__getitem__, default="")
        if not name or 2 * shared[name] <= min(len(labelled), len(known[name])):
            tags = Counter(
                re.sub(r"^paris_|[_-]?\d+(\.\w+)?$", "", fold(image))
                for label, images in labels.items()
                for image in images
                if label != "junk"
            )
            name = next((t for t, _ in tags.most_common() if t not in _GENERAL_TAGS), "landmark")
            if name in known:
                name = f"{name}{len(known) + 1}"
            known[name] = labelled
        names.append(name)
    return names
