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
    option,
    random_stream,
    suggestion,
)
from keysieve_plugins.datasets._broken import broken_paris_files
from keysieve_plugins.datasets._files import PhotoFinder, existing, fold, stem
from keysieve_plugins.datasets._ground_truth import Labels
from keysieve_plugins.datasets._locating import find_ground_truth, without_titles
from keysieve_plugins.datasets._retrieval import RetrievalDataset, query_ids


@dataclass
class Landmarks(RetrievalDataset):
    """What Oxford, Paris and their Revisited forms share."""

    group_noun: ClassVar[str] = "landmark"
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
    crop_queries: bool | None = option(
        None, "Cut out a query's box before detecting in it; unset to do so for the Revisited sets"
    )
    labelled_only: bool = option(False, "Keep only labelled images, junk too, in the database")
    partners: int = option(3, "Positives matched with each query under protocol=pairs", minimum=1)

    def read(self, seed: int) -> MatchingData | RetrievalData:
        """Join the ground truth with the images on disk."""
        if self.crop_queries and self.protocol != "official":
            raise KeysieveError(
                f"dataset.crop_queries has no use with dataset.protocol={self.protocol}, which "
                "takes whole images. Leave it out."
            )
        root, photos = self.own_photos()
        finder = PhotoFinder(root, photos)
        given = existing(self.ground_truth, "ground_truth") if self.ground_truth else None
        truth = find_ground_truth(finder, given, revisited=self.revisited)
        truth, warnings = without_titles(truth, finder)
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
        crops = self.revisited and self.protocol == "official"
        crops = crops if self.crop_queries is None else self.crop_queries
        kept = labelled if self.labelled_only else listed | labelled
        return RetrievalData(
            [finder.photos[name] for name in sorted(kept)],
            queries,
            protocol="revisited" if self.revisited else "oxford",
            crop_queries=crops,
            published=kept,
            warnings=warnings,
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
    names = query_ids(stem(photo) for photo, _ in members)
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
