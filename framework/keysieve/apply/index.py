"""A searchable index of a folder, as one file that holds its vocabulary and models too."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from keysieve.apply.folders import ThinnedFolder
from keysieve.contracts.detectors import Detector
from keysieve.contracts.encoders import Encoder
from keysieve.contracts.reducers import Reducer
from keysieve.contracts.registry import describe, rebuild
from keysieve.core.arrays import Record, nested, unnested
from keysieve.core.errors import KeysieveError
from keysieve.core.geometry import Box
from keysieve.images.photos import Photo, View
from keysieve.stages.fitted import Fitted
from keysieve.stages.retriever import Retriever
from keysieve.stages.search_index import Reranker
from keysieve.stages.thinning import KeptPoints
from keysieve.stages.workspace import Workspace
from keysieve.storage.archives import load_archive, save_archive
from keysieve.storage.cache import CacheEntry

FORMAT = 1


class Hit(NamedTuple):
    """An indexed image's relative path, and its score before any re-ranking."""

    name: str
    score: float


@dataclass(frozen=True, eq=False)
class Index:
    """The thinned images of `folder`, by `names` and content `keys`. Queries are not thinned."""

    retriever: Retriever
    arrays: Record
    folder: Path
    names: list[str]
    keys: list[str]

    @classmethod
    def build(
        cls, thinned: ThinnedFolder, folder: Path, encoder: Encoder, reducer: Reducer, rerank: int
    ) -> Self:
        """Fit the encoder and the reducer on the folder, and index what was kept."""
        retriever, kept = (
            Retriever.fit(thinned.trainer, encoder, reducer, rerank),
            thinned.thinning.kept,
        )
        retriever.prepare([each.view for each in kept])
        keys = [photo.key for photo in thinned.photos]
        arrays = retriever.index(kept, np.argsort(keys, kind="stable"))
        arrays = {name: value for name, value in arrays.items() if not name.endswith("_seconds")}
        return cls(
            retriever, arrays, folder.resolve(), [photo.id for photo in thinned.photos], keys
        )

    def save(self, path: Path) -> None:
        """Write the file, replacing any that is there."""
        retriever, workspace = self.retriever, self.retriever.workspace
        # The re-ranker's vocabulary is often the encoder's, and the largest part of the file.
        own = {
            request: vocabulary
            for request, vocabulary in retriever.reranker.vocabularies.items()
            if request not in retriever.encoder.vocabularies
        }
        record: dict[str, Any] = {
            "detector": describe(workspace.detector),
            "encoder": describe(retriever.encoder.plugin),
            "reducer": describe(retriever.reducer),
            "rerank": retriever.reranker.plugin.depth,
            "max_size": workspace.max_size,
            "seed": workspace.seed,
            "folder": str(self.folder),
            "names": self.names,
            "keys": self.keys,
            **nested("encoder", retriever.encoder.to_record()),
            **nested("reranker", replace(retriever.reranker, vocabularies=own).to_record()),
            **nested("index", self.arrays),
        }
        save_archive(path, "index", FORMAT, record)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file. It names plugins that must be installed, and holds no code."""
        record = load_archive(path, "index", FORMAT)
        try:
            detector: Detector = rebuild(Detector, record["detector"])
            workspace = Workspace(detector, record["max_size"], record["seed"])
            encoder: Fitted[Encoder] = Fitted.from_record(
                rebuild(Encoder, record["encoder"]), unnested("encoder", record)
            )
            reranker = Fitted.from_record(Reranker(record["rerank"]), unnested("reranker", record))
            words = {**encoder.vocabularies, **reranker.vocabularies}
            reranker = replace(reranker, vocabularies=words)
            retriever = Retriever(workspace, encoder, rebuild(Reducer, record["reducer"]), reranker)
            arrays = CacheEntry.of(unnested("index", record))
            return cls(retriever, arrays, Path(record["folder"]), record["names"], record["keys"])
        except KeyError as error:
            raise KeysieveError(f"{path} is damaged: it lacks {error}. Index again.") from error
        except KeysieveError as error:
            raise KeysieveError(f"{path} needs a plugin as it was installed: {error}") from error

    def search(self, photo: Photo, box: Box | None = None) -> list[Hit]:
        """Every indexed image, best first, for a photograph or a box in its upright pixels."""
        workspace, view = self.retriever.workspace, View(photo, box)
        rows = workspace.rows_in(view)
        count = len(workspace.features(photo) if rows is None else rows)
        if not count and self.retriever.encoder.plugin.uses_keypoints():
            where = photo.id if box is None else f"The box in {photo.id}"
            raise KeysieveError(f"{where} has no keypoints, so there is nothing to search for.")
        code, points = self.retriever.encode(KeptPoints(view, rows), is_query=True)
        ranking, scores, _ = self.retriever.open(self.arrays, self.keys).search(code, points)
        return [Hit(self.names[row], float(scores[row])) for row in ranking]
