"""A selector or encoder with all that it learnt, and the context that it is handed."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np

from keysieve.contracts.context import Fittable, ImageModel, Needs
from keysieve.contracts.vocabulary import Assignment, Vocabulary, Words
from keysieve.core.arrays import Array, Record, nested, unnested
from keysieve.core.digests import digest, random_stream
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features
from keysieve.core.geometry import Box, rescale_points
from keysieve.images.photos import View
from keysieve.stages.words import assigned
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import CacheEntry
from keysieve.storage.fingerprints import framework_key, plugin_key

Kind = TypeVar("Kind", bound=Fittable)


def stage_key(plugin: Fittable, vocabularies: Mapping[Words, Vocabulary], *more: object) -> str:
    """A digest of a plugin, its vocabularies and the framework's code that it can call."""
    words = [(vocabulary.key, vocabulary.is_approximate) for vocabulary in vocabularies.values()]
    return digest(framework_key(), plugin_key(plugin), words, more)


@dataclass(frozen=True, eq=False)
class Fitted(Generic[Kind]):
    """A plugin with its state and vocabularies. `key` digests all three."""

    plugin: Kind
    state: CacheEntry
    vocabularies: Mapping[Words, Vocabulary]
    key: str

    @cached_property
    def needs(self) -> Needs:
        return self.plugin.needs()

    def prepare(self, workspace: Workspace, view: View) -> dict[str, float]:
        """Compute the words and model outputs that it needs; gives their seconds, by a name."""
        seconds = {
            f"{vocabulary.key}/{vocabulary.searched(request.count)}": assigned(
                workspace, view.photo, vocabulary, request.count
            ).seconds
            for request, vocabulary in self.vocabularies.items()
        }
        for model in self.needs.models:
            seconds[repr(model)] = workspace.outputs(model, [view.photo.cropped(view.box)])[
                0
            ].seconds
        return seconds

    def to_record(self, shared: Mapping[Words, Vocabulary] = {}) -> dict[str, Any]:
        """The state and vocabularies, for a file, less those that it has `shared` already."""
        own = {
            request: vocabulary
            for request, vocabulary in self.vocabularies.items()
            if getattr(shared.get(replace(request, count=1)), "key", None) != vocabulary.key
        }
        record = nested("state", self.state)
        record["words"] = [(*astuple(r), v.exact) for r, v in own.items()]
        for number, vocabulary in enumerate(own.values()):
            record |= nested(f"words{number}", vocabulary.entry)
        return record

    @classmethod
    def from_record(
        cls, plugin: Kind, record: Record, shared: Mapping[Words, Vocabulary] = {}
    ) -> Self:
        """The inverse of `to_record`."""
        requests = {request: replace(request, count=1) for request in plugin.needs().words}
        vocabularies = {r: shared[one] for r, one in requests.items() if one in shared}
        for number, (count, size, transform, exact) in enumerate(record["words"]):
            words = unnested(f"words{number}", record)
            vocabulary = Vocabulary(CacheEntry.of(words), digest(words), exact)
            vocabularies[Words(count, size, transform)] = vocabulary
        state = unnested("state", record)
        return cls(
            plugin, CacheEntry.of(state), vocabularies, stage_key(plugin, vocabularies, state)
        )


@dataclass(frozen=True, eq=False)
class ImageContext:
    """The `Context` of one view, narrowed to `rows` of its photograph's features.

    Attributes:
        searched: The most words found for this query so far, by their vocabulary's key.
    """

    workspace: Workspace
    fitted: Fitted[Any]
    view: View
    state: Record
    rows: Array | None = None
    weights: Array | None = None
    is_query: bool = False
    stream: str = ""
    limit: int | None = None
    searched: dict[str, Assignment] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return self.view.photo.key

    @cached_property
    def rng(self) -> np.random.Generator:
        return random_stream(self.workspace.seed, self.key, self.stream)

    @property
    def box(self) -> Box | None:
        if self.view.box is None:
            return None
        entry = self.workspace.detected(self.view.photo)
        ends = np.reshape(self.view.box, (2, 2))
        ends = rescale_points(ends, entry["original_size"], entry["image_size"])
        left, top, right, bottom = ends.ravel().tolist()
        return left, top, right, bottom

    def features(self) -> Features:
        """The features that this context's rows line up with."""
        features = self.workspace.features(self.view.photo)
        return features if self.rows is None else features.take(self.rows)

    def image(self, *, color: bool = False) -> Array:
        self._require(self.fitted.needs.image or self.fitted.needs.redetection, "image=True")
        return self.workspace.image(self.view.photo, color=color)

    def detect(self, image: Array) -> Features:
        self._require(self.fitted.needs.redetection, "redetection=True")
        return self.workspace.detect(image)

    def vocabulary(self, request: Words) -> Vocabulary:
        if request not in self.fitted.vocabularies:
            self._require(False, f"words=({request},)")
        return self.fitted.vocabularies[request]

    def words(self, request: Words) -> Assignment:
        if self.is_query and request not in self.fitted.vocabularies:
            vocabulary = self.vocabulary(replace(request, count=1))
            found = self.searched.get(vocabulary.key)
            if found is None or found.ids.shape[1] < request.count:
                found = vocabulary.assign(self.features().descriptors, request.count)
                self.searched[vocabulary.key] = found
            return Assignment(*(array[:, : request.count] for array in found))
        entry = assigned(self.workspace, self.view.photo, self.vocabulary(request), request.count)
        both = entry["ids"], entry["distances"]
        kept = both if self.rows is None else (array.take(self.rows, axis=0) for array in both)
        return Assignment(*(array[:, : request.count] for array in kept))

    def output(self, model: ImageModel) -> Array:
        self._require(model in self.fitted.needs.models, "models=(...)")
        [entry] = self.workspace.outputs(model, [self.view.photo.cropped(self.view.box)])
        return np.asarray(entry["output"])

    def with_state(self, state: Record) -> Self:
        return replace(self, state=state)

    def _require(self, declared: bool, need: str) -> None:
        if not declared:
            raise KeysieveError(
                f"it uses what it did not declare; return Needs({need}) from needs()"
            )
