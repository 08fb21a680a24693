"""Sequences: numbered images of a scene, with a homography from image 1 to each other one."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from keysieve.api import (
    Array,
    Dataset,
    KeysieveError,
    MatchingData,
    Pair,
    Photo,
    find_files,
    option,
    photos_in,
    suggestion,
)
from keysieve_plugins.datasets._files import fold, renumbered, root_folder, stem
from keysieve_plugins.datasets._homographies import read_homography

# H1to3p, H_1_3, H1to3p.xml, graf_H1to3p.txt
_HOMOGRAPHY = re.compile(r"(?:(.*)[_-])?h_?0*1_?(?:to|_)_?(\d+)p?(?:\.(?:txt|csv|xml|ya?ml|json))?")
# img3, 3, graf_img3, graf3
_IMAGE = re.compile(r"(.*?)[_-]?(?:img|image)?[_-]?(\d+)")


@dataclass(frozen=True)
class ImageSequence:
    """One sequence's files, by image number. A number may have several, which is ambiguous."""

    name: str
    images: dict[int, list[Photo]]
    homographies: dict[int, list[Path]]

    @property
    def short_name(self) -> str:
        """The name without the folders above it."""
        return fold(self.name.rpartition("/")[2])


@dataclass
class SequenceDataset(Dataset):
    """What VGG and HPatches share."""

    group_noun: ClassVar[str] = "sequence"
    root: str | None = option(None, "Folder of sequences, or one sequence")
    sequences: list[str] = option([], "Names of the sequences to use; empty for all")
    reversed: bool = option(False, "Match images 2 to 6, as references, against image 1")

    def load(self, seed: int) -> MatchingData:
        """Pair image 1 of each sequence with each of its other images."""
        root = root_folder(self.root, self.name)
        sequences, bare = find_sequences(root)
        pairs = [pair for sequence in self.chosen(sequences) for pair in pairs_of(sequence, root)]
        if self.reversed:
            pairs = [reverse(pair) for pair in pairs]
        unused = [] if self.sequences else bare
        warnings = [f"{folder} has images but no homographies; left out." for folder in unused]
        return MatchingData(pairs, warnings=warnings)

    def chosen(self, sequences: list[ImageSequence]) -> list[ImageSequence]:
        """The sequences that the options ask for."""
        wanted = {fold(name) for name in self.sequences}
        for name in sorted(wanted):
            if not any(
                name in (fold(sequence.name), sequence.short_name) for sequence in sequences
            ):
                hint = suggestion(name, {sequence.short_name for sequence in sequences})
                raise KeysieveError(f"dataset.sequences: {self.root} has no '{name}'. {hint}")
        return [s for s in sequences if not wanted or wanted & {fold(s.name), s.short_name}]


def find_sequences(root: Path) -> tuple[list[ImageSequence], list[Path]]:
    """The sequences below `root`, and the folders of numbered images without homographies."""
    homographies: dict[tuple[Path, str], dict[int, list[Path]]] = defaultdict(dict)
    for path in find_files(root):
        if match := _HOMOGRAPHY.fullmatch(fold(path.name)):
            homographies[path.parent, match[1] or ""].setdefault(int(match[2]), []).append(path)
    if not homographies:
        raise KeysieveError(
            f"dataset.root: there are no homography files (such as H1to2p or H_1_2) in or below "
            f"{root}. For photographs without any, use dataset=warped."
        )
    images: dict[Path, dict[str, dict[int, list[Photo]]]] = defaultdict(dict)
    for photo in photos_in(root):
        if match := _IMAGE.fullmatch(stem(photo)):
            numbered = images[(root / photo.id).parent].setdefault(match[1], {})
            numbered.setdefault(int(match[2]), []).append(photo)

    # Files with a prefix (graf_H1to2p, graf_img1) let several sequences share a folder.
    folders = [folder for folder, _ in homographies]
    sequences = []
    for (folder, prefix), files in homographies.items():
        name = root.resolve().name if folder == root else folder.relative_to(root).as_posix()
        by_prefix = images.get(folder, {})
        own = by_prefix.get(prefix, {})
        if folders.count(folder) > 1:
            name = f"{name}/{prefix}" if folder != root and prefix else prefix or name
        elif not own and len(by_prefix) == 1:
            (own,) = by_prefix.values()
        sequences.append(ImageSequence(name, own, files))
    return sequences, [folder for folder in images if folder not in folders]


def pairs_of(sequence: ImageSequence, root: Path) -> list[Pair]:
    """A sequence's pairs. Every image but the first must have its homography."""
    example = next(iter(sequence.homographies.values()))[0]
    if lacking := sorted(sequence.images.keys() - sequence.homographies.keys() - {1}):
        names = ", ".join(sequence.images[number][0].id for number in lacking)
        expected = ", ".join(renumbered(example, number).name for number in lacking)
        raise KeysieveError(
            f"{example.parent} lacks the homography ({expected}) for {names}. "
            "Add it, or move the image out of the folder."
        )

    def image(number: int) -> Photo:
        found = sequence.images.get(number, [])
        if len(found) > 1:
            raise KeysieveError(
                f"{root}: {found[0].id} and {found[1].id} are both image {number} of "
                f"{sequence.name}. Remove one."
            )
        if found:
            return found[0]
        others = (root / photos[0].id for photos in sequence.images.values())
        path = renumbered(next(others, example.with_name("img1.ppm")), number)
        return Photo(path.relative_to(root).as_posix(), path)

    first = image(1)
    return [
        Pair(first, image(number), agreed_homography(files), sequence.name)
        for number, files in sorted(sequence.homographies.items())
        if number != 1
    ]


def agreed_homography(files: list[Path]) -> Array:
    """The homography of one pair, which may be stored in several forms if they agree."""
    first, *others = map(read_homography, files)
    for path, other in zip(files[1:], others, strict=True):
        if not np.allclose(first, other, rtol=1e-4):
            raise KeysieveError(f"{files[0]} and {path} differ but are for one pair. Remove one.")
    return first


def reverse(pair: Pair) -> Pair:
    """The pair with its reference and target exchanged."""
    inverse = None if pair.homography is None else np.linalg.inv(pair.homography)
    return Pair(pair.target, pair.reference, inverse, pair.group)
