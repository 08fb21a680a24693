"""A retrieval benchmark from any photographs: each is an object, seen in seeded warps."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from keysieve.api import Photo, Query, RetrievalData, option, project, random_stream
from keysieve_plugins.datasets._retrieval import RetrievalDataset, query_ids
from keysieve_plugins.datasets._synthetic import shrunk, sources, view_of


@dataclass
class Views(RetrievalDataset):
    """Retrieval of a photograph's warps from a detail of another warp of it (synthetic)."""

    group_noun: ClassVar[str] = "photograph"
    name: ClassVar[str] = "views"

    root: str | None = option(None, "Folder of photographs; unset for the embedded ones")
    views: int = option(4, "Database views of each photograph", minimum=1, maximum=1000)
    queries: int = option(3, "Query views of each photograph", minimum=1, maximum=1000)
    strength: float = option(1.0, "How far a view departs; 0 is no change", minimum=0, maximum=1.5)
    detail: float = option(
        0.4, "Share of a view's width and height that a query shows", minimum=0.05, maximum=1
    )

    def read(self, seed: int) -> RetrievalData:
        """Warp each photograph, some times for the database and other times for queries."""
        photos, warnings = sources(self.own_photos()[1] if self.root else None)
        database, queries = [], []
        for photo in photos:
            views = [view_of(photo, f"view{n + 1}", seed, self.strength) for n in range(self.views)]
            database += views
            positives = frozenset(view.id for view in views)
            for number in range(1, self.queries + 1):
                view = view_of(photo, f"query{number}", seed, self.strength)
                queries.append(Query(view.id, self.detail_of(view, seed), photo.id, positives))
        ids = query_ids(query.id for query in queries)
        queries = [replace(query, id=name) for query, name in zip(queries, ids, strict=True)]
        return RetrievalData(database, queries, synthetic=True, warnings=warnings)

    def distractor_photos(self, folder: str) -> list[Photo]:
        """The distractors, no larger than the views."""
        return [shrunk(photo) for photo in super().distractor_photos(folder)]

    def detail_of(self, view: Photo, seed: int) -> Photo:
        """Crop a view around a random point in the middle of the photograph."""
        if view.warp is None or self.detail == 1:
            return view
        point = random_stream(seed, view.key).uniform(0.35, 0.65, (1, 2)) * view.warp.source_size
        size = np.ceil(np.multiply(view.warp.size, self.detail))
        start = np.clip(
            project(point, view.warp.homography)[0] - size / 2, 0, view.warp.size - size
        )
        left, top, right, bottom = (int(edge) for edge in (*start, *(start + size)))
        return replace(view, crop=(left, top, right, bottom))
