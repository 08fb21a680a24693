"""A searchable index of a folder, as one file that holds its vocabulary and models too."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from keysieve.archives import load_archive, save_archive
from keysieve.arrays import Record, nested, unnested
from keysieve.cache import Entry
from keysieve.contracts.detectors import Detector
from keysieve.contracts.encoders import Encoder
from keysieve.contracts.reducers import Reducer
from keysieve.errors import KeysieveError
from keysieve.folders import SiftedFolder
from keysieve.geometry import Box
from keysieve.given import Scratch
from keysieve.photos import Photo
from keysieve.registry import describe, rebuild
from keysieve.retrieval.engine import Reranker
from keysieve.retrieval.system import System
from keysieve.stages.bench import Bench
from keysieve.stages.fitted import Fitted, View
from keysieve.stages.thinning import Kept
from keysieve.stages.training import prepare

FORMAT = 1


class Hit(NamedTuple):
    """An indexed image's relative path, and its score before any re-ranking."""

    name: str
    score: float


@dataclass(frozen=True, eq=False)
class Index:
    """The thinned images of `folder`, by `names` and content `keys`. Queries are not thinned."""

    system: System
    arrays: Record
    folder: Path
    names: list[str]
    keys: list[str]

    @classmethod
    def build(cls, sifted: SiftedFolder, folder: Path) -> Self:
        """Fit the plan's encoder and reducer on the folder, and index what was kept."""
        plan, evidence, kept = sifted.plan, sifted.trainer.evidence, sifted.thinning.kept
        system = System.fit(sifted.trainer, plan.encoder, plan.reducer, plan.settings.rerank)
        for stage in (system.encoder, system.reranker):
            prepare(stage, evidence.bench, evidence.runner, [each.view for each in kept])
        keys = [photo.key for photo in sifted.photos]
        arrays = system.index(kept, np.argsort(keys, kind="stable"), evidence.runner)
        arrays = {name: value for name, value in arrays.items() if not name.endswith("_seconds")}
        return cls(system, arrays, folder.resolve(), [photo.id for photo in sifted.photos], keys)

    def save(self, path: Path) -> None:
        """Write the file, replacing any that is there."""
        system, bench = self.system, self.system.bench
        # The re-ranker's vocabulary is often the encoder's, and the largest part of the file.
        own = {
            request: vocabulary
            for request, vocabulary in system.reranker.vocabularies.items()
            if request not in system.encoder.vocabularies
        }
        record: dict[str, Any] = {
            "detector": describe(bench.detector),
            "encoder": describe(system.encoder.plugin),
            "reducer": describe(system.reducer),
            "rerank": system.reranker.plugin.depth,
            "max_size": bench.max_size,
            "seed": bench.seed,
            "folder": str(self.folder),
            "names": self.names,
            "keys": self.keys,
            **nested("encoder", system.encoder.to_record()),
            **nested("reranker", replace(system.reranker, vocabularies=own).to_record()),
            **nested("index", self.arrays),
        }
        save_archive(path, "index", FORMAT, record)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file. It names plugins that must be installed, and holds no code."""
        record = load_archive(path, "index", FORMAT)
        try:
            detector: Detector = rebuild(Detector, record["detector"])
            bench = Bench(Scratch(), detector, record["max_size"], record["seed"])
            encoder: Fitted[Encoder] = Fitted.from_record(
                rebuild(Encoder, record["encoder"]), unnested("encoder", record)
            )
            reranker = Fitted.from_record(Reranker(record["rerank"]), unnested("reranker", record))
            words = {**encoder.vocabularies, **reranker.vocabularies}
            reranker = replace(reranker, vocabularies=words)
            system = System(bench, encoder, rebuild(Reducer, record["reducer"]), reranker)
            arrays = Entry.of(unnested("index", record))
            return cls(system, arrays, Path(record["folder"]), record["names"], record["keys"])
        except KeyError as error:
            raise KeysieveError(f"{path} is damaged: it lacks {error}. Index again.") from error
        except KeysieveError as error:
            raise KeysieveError(f"{path} needs a plugin as it was installed: {error}") from error

    def search(self, photo: Photo, box: Box | None = None) -> list[Hit]:
        """Every indexed image, best first, for a photograph or a box in its upright pixels."""
        bench, view = self.system.bench, View(photo, box)
        rows = view.rows(bench)
        count = len(bench.features(photo) if rows is None else rows)
        if not count and self.system.encoder.plugin.uses_keypoints():
            where = photo.id if box is None else f"The box in {photo.id}"
            raise KeysieveError(f"{where} has no keypoints, so there is nothing to search for.")
        code, points = self.system.encode(Kept(view, rows), is_query=True)
        ranking, scores = self.system.engine(self.arrays, self.keys).search(code, points)
        return [Hit(self.names[row], float(scores[row])) for row in ranking]
