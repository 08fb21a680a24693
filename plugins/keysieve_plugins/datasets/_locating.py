"""Choosing the ground truth that belongs to a folder of landmark images."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from keysieve.api import KeysieveError, find_files
from keysieve_plugins.datasets._files import PhotoFinder, fold
from keysieve_plugins.datasets._ground_truth import GroundTruth, read_ground_truth


def find_ground_truth(finder: PhotoFinder, given: Path | None, *, revisited: bool) -> GroundTruth:
    """The ground truth of this kind that has the most query images on disk; text on a tie."""
    if given:
        places = [[given] if given.is_file() else candidates(find_files(given))]
    else:
        places = [candidates(find_files(finder.root)), candidates(files_beside(finder.root))]

    def merit(truth: GroundTruth) -> tuple[int, bool, bool]:
        present = sum(bool(finder.matches(query.image)) for query in truth.queries)
        return present, truth.images is None, truth.source.suffix.lower() == ".pkl"

    for paths in places:
        found = [t for t in map(read_ground_truth, paths) if t.revisited == revisited]
        found.sort(key=merit, reverse=True)
        if not found or not (given or paths is places[0] or merit(found[0])[0]):
            continue
        for other in found[1:]:
            if merit(other) == merit(found[0]) and other.queries != found[0].queries:
                raise KeysieveError(
                    f"Both {found[0].source} and {other.source} could be the ground truth. "
                    "Choose with dataset.ground_truth=PATH."
                )
        return found[0]
    forms = (
        "Revisited ground truth (gnd_r*.pkl or .mat, with easy and hard lists)"
        if revisited
        else "classic ground truth (*_query.txt with its lists, or gnd_*.pkl or .mat)"
    )
    raise KeysieveError(
        f"There is no {forms} "
        f"{f'at {given}' if given else f'in or beside {finder.root}'}. "
        "Name it with dataset.ground_truth=PATH. For plain folders, use dataset=folder."
    )


def candidates(files: Iterable[Path]) -> list[Path]:
    """The ground-truth files among `files`, and the folders of those that are text lists."""
    found = set()
    for path in files:
        name = fold(path.name)
        if name.startswith("gnd") and name.endswith((".pkl", ".mat")):
            found.add(path)
        elif name.endswith("_query.txt") and name[0] != ".":
            found.add(path.parent)
    return sorted(found)


def files_beside(root: Path) -> list[Path]:
    """What lies in the folder above `root`, and directly in that folder's other folders."""
    parent = root.parent if root.name != ".." else root.resolve().parent
    return [*parent.glob("*"), *parent.glob("[!.]*/*")]


def without_titles(truth: GroundTruth, finder: PhotoFinder) -> tuple[GroundTruth, list[str]]:
    """Drop a title or heading from the top of each text list, with a warning that shows one.

    A first line is a title if no image has that name and it reads as words, not as a file name.
    """
    titles = []

    def entries(names: Sequence[str]) -> Sequence[str]:
        while names and truth.images is None and not finder.matches(names[0]):
            if finder.has_extension(names[0]) or re.fullmatch(r"\S*\d\S*", names[0]):
                break
            titles.append(names[0])
            names = names[1:]
        return names

    queries = [
        replace(query, lists={label: entries(names) for label, names in query.lists.items()})
        for query in truth.queries
    ]
    warnings = [
        f"Took {len(titles)} lines in {truth.source} for titles, such as '{title}'."
        for title in titles[:1]
    ]
    return replace(truth, queries=queries), warnings
