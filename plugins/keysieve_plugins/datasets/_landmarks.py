"""Landmark collections in the style of Oxford Buildings, under each of their protocols."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import ClassVar

from keysieve.api import (
    KeysieveError,
    MatchingData,
    Pair,
    Photo,
    Query,
    RetrievalData,
    find_files,
    option,
    random_stream,
    suggestion,
)
from keysieve_plugins.datasets._broken import broken_paris_files
from keysieve_plugins.datasets._collection import Collection, query_ids
from keysieve_plugins.datasets._files import PhotoFinder, existing, fold, stem
from keysieve_plugins.datasets._ground_truth import (
    LIST_FILE,
    GroundTruth,
    Labels,
    read_ground_truth,
)


@dataclass
class Landmarks(Collection):
    """What Oxford, Paris and their Revisited forms share."""

    revisited: ClassVar[bool] = False

    ground_truth: str | None = option(
        None, "A .pkl, a .mat or a folder of text lists; unset to look in and beside the root"
    )
    landmarks: list[str] = option([], "Landmarks whose queries are used; empty for all")
    protocol: str = option(
        "official",
        "The official queries, every good image as a query, or pairs of images to match",
        choices=("official", "all_good", "pairs"),
    )
    crop_queries: bool = option(False, "Cut out a query's box before detecting in it")
    labelled_only: bool = option(False, "Keep only labelled images, junk too, in the database")
    partners: int = option(3, "Positives matched with each query under protocol=pairs", minimum=1)

    def read(self, seed: int) -> MatchingData | RetrievalData:
        """Join the ground truth with the images on disk."""
        root, photos = self.own_photos()
        finder = PhotoFinder(root, photos)
        truth = self.find_ground_truth(finder)
        broken = broken_paris_files(finder)

        @cache
        def photo_named(name: str) -> Photo:
            return finder.find(name, truth.source)

        def ids(names: Iterable[str]) -> frozenset[str]:
            return frozenset(p.id for p in map(photo_named, names) if stem(p) not in broken)

        def official(labels: Labels) -> Query:
            found = {label: ids(names) for label, names in labels.lists.items()}
            junk, hard = found.pop("junk", frozenset()), found.get("hard", frozenset())
            positives = frozenset[str]().union(*found.values()) - junk
            photo = photo_named(labels.image)
            return Query(
                labels.id, photo, labels.landmark, positives, junk, hard - junk, labels.box
            )

        queries = [official(labels) for labels in truth.queries]
        labelled = frozenset[str]().union(*(query.positives | query.junk for query in queries))
        listed = ids(truth.images or (photo.id for photo in photos))
        warnings = []
        if dropped := sorted(broken & {stem(photo) for photo in finder.photos.values()}):
            warnings.append(f"Left out Paris's known broken files: {', '.join(dropped)}.")
        used = listed | labelled | {query.photo.id for query in queries}
        if extra := [p.id for p in photos if p.id not in used and stem(p) not in broken]:
            warnings.append(
                f"Left out {len(extra)} images that {truth.source.name} doesn't list, "
                f"such as {extra[0]}."
            )

        queries = self.chosen(queries)
        if self.protocol == "pairs":
            return MatchingData(self.pairs(queries, finder, seed), warnings=warnings)
        if self.protocol == "all_good":
            good = {labels.id: ids(labels.lists.get("good", ())) for labels in truth.queries}
            queries = all_good(queries, good, finder, truth.source)
        kept = labelled if self.labelled_only else listed | labelled
        return RetrievalData(
            [finder.photos[name] for name in sorted(kept)],
            queries,
            protocol="revisited" if self.revisited else "oxford",
            crop_queries=self.crop_queries,
            warnings=warnings,
        )

    def find_ground_truth(self, finder: PhotoFinder) -> GroundTruth:
        """The ground truth of this kind that has the most query images on disk; text on a tie."""
        given = existing(self.ground_truth, "ground_truth") if self.ground_truth else None
        if given:
            places = [[given] if given.is_file() else candidates(find_files(given))]
        else:
            places = [candidates(find_files(finder.root)), candidates(files_beside(finder.root))]

        def merit(truth: GroundTruth) -> tuple[int, bool, bool]:
            present = sum(bool(finder.matches(query.image)) for query in truth.queries)
            return present, truth.images is None, truth.source.suffix.lower() == ".pkl"

        for paths in places:
            found = [t for t in map(read_ground_truth, paths) if t.revisited == self.revisited]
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
            if self.revisited
            else "classic ground truth (*_query.txt with its lists, or gnd_*.pkl or .mat)"
        )
        raise KeysieveError(
            f"dataset={self.name} found no {forms} "
            f"{f'at {given}' if given else f'in or beside {finder.root}'}. "
            "Name it with dataset.ground_truth=PATH. For plain folders, use dataset=folder."
        )

    def chosen(self, queries: list[Query]) -> list[Query]:
        """The queries of the requested landmarks."""
        wanted, known = {fold(name) for name in self.landmarks}, {query.group for query in queries}
        for name in sorted(wanted - known):
            raise KeysieveError(
                f"dataset.landmarks: there is no '{name}'. {suggestion(name, known)}"
            )
        return [query for query in queries if not wanted or query.group in wanted]

    def pairs(self, queries: Sequence[Query], finder: PhotoFinder, seed: int) -> list[Pair]:
        """Each whole query image, as the reference, with a seeded few of its positives."""
        pairs = {}
        for query in queries:
            others = sorted(query.positives - {query.photo.id})
            for row in sorted(
                random_stream(seed, query.id).permutation(len(others))[: self.partners]
            ):
                pair = Pair(query.photo, finder.photos[others[row]], None, query.group)
                pairs[pair.id] = pair
        if not pairs:
            raise KeysieveError("dataset.protocol=pairs: no query has a positive besides itself.")
        return list(pairs.values())


def candidates(files: Iterable[Path]) -> list[Path]:
    """The ground-truth files among `files`, and the folders of those that are text lists."""
    found = set()
    for path in files:
        name = fold(path.name)
        if name.startswith("gnd") and name.endswith((".pkl", ".mat")):
            found.add(path)
        elif name.endswith("_query.txt") and name[0] != "." and LIST_FILE.fullmatch(name):
            found.add(path.parent)
    return sorted(found)


def files_beside(root: Path) -> list[Path]:
    """What lies in the folder above `root`, and directly in that folder's other folders."""
    parent = root.parent if root.name != ".." else root.resolve().parent
    return [*parent.glob("*"), *parent.glob("[!.]*/*")]


def all_good(
    official: Sequence[Query], good: dict[str, frozenset[str]], finder: PhotoFinder, source: Path
) -> list[Query]:
    """Each landmark's good images as uncropped queries, each left out of its own ranking."""
    like: dict[str, dict[str, Query]] = defaultdict(dict)
    for query in official:
        for image in sorted(good[query.id]):
            like[query.group].setdefault(image, query)
    members = [(finder.photos[image], q) for found in like.values() for image, q in found.items()]
    if not members:
        raise KeysieveError(
            f"dataset.protocol=all_good: {source} marks no image as good. Only Oxford's text "
            "lists do; use them, or dataset.protocol=official."
        )
    names = query_ids(f"{query.group}_{stem(photo)}" for photo, query in members)
    return [
        replace(
            query,
            id=name,
            photo=photo,
            positives=query.positives - {photo.id},
            junk=query.junk | {photo.id},
            box=None,
        )
        for name, (photo, query) in zip(names, members, strict=True)
    ]
