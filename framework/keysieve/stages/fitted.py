"""A selector or encoder with all that it learnt, and the context that it is handed."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np

from keysieve.arrays import Array, Record, nested, unnested
from keysieve.cache import Entry
from keysieve.contracts.context import Fittable, ImageModel, Needs
from keysieve.errors import KeysieveError
from keysieve.features import Features
from keysieve.fingerprints import framework_key, plugin_key
from keysieve.geometry import Box, inside, rescale_points
from keysieve.keys import digest, random_stream
from keysieve.photos import Photo
from keysieve.stages.bench import Bench, cropped
from keysieve.vocabulary import Assignment, Vocabulary, Words

Kind = TypeVar("Kind", bound=Fittable)


def stage_key(plugin: Fittable, vocabularies: Mapping[Words, Vocabulary], *more: object) -> str:
    """A digest of a plugin, its vocabularies and the framework's code that it can call."""
    words = [(vocabulary.key, vocabulary.is_approximate) for vocabulary in vocabularies.values()]
    return digest(framework_key(), plugin_key(plugin), words, more)


@dataclass(frozen=True, eq=False)
class View:
    """A photograph, or the keypoints inside a box of it, given in its original pixels."""

    photo: Photo
    box: Box | None = None

    def rows(self, bench: Bench) -> Array | None:
        """The rows of the photograph's features that are in view; None for all."""
        if self.box is None:
            return None
        within = inside(bench.original_features(self.photo).xy, self.box)
        return np.flatnonzero(within).astype(np.int32)


@dataclass(frozen=True, eq=False)
class Fitted(Generic[Kind]):
    """A plugin with its state and vocabularies. `key` digests all three."""

    plugin: Kind
    state: Entry
    vocabularies: Mapping[Words, Vocabulary]
    key: str

    @cached_property
    def needs(self) -> Needs:
        return self.plugin.needs()

    @cached_property
    def model_keys(self) -> list[str]:
        """Made once and sent along to workers, whose own view of the files may be older."""
        return [plugin_key(model) for model in self.needs.models]

    def output(self, bench: Bench, model: ImageModel, view: View) -> Entry:
        """The output of one of its image models for a view."""
        key = self.model_keys[self.needs.models.index(model)]
        return bench.outputs(model, key, [cropped(view.photo, view.box)])[0]

    def prepare(self, bench: Bench, view: View) -> dict[str, float]:
        """Compute the words and model outputs that it needs; gives their seconds, by a name."""
        seconds = {
            f"{vocabulary.key}/{vocabulary.searched(request.count)}": bench.assigned(
                view.photo, vocabulary, request.count
            ).seconds
            for request, vocabulary in self.vocabularies.items()
        }
        for model in self.needs.models:
            seconds[repr(model)] = self.output(bench, model, view).seconds
        return seconds

    def to_record(self) -> dict[str, Any]:
        """The state and vocabularies, for a file."""
        record = nested("state", self.state)
        record["words"] = [(*astuple(r), v.exact) for r, v in self.vocabularies.items()]
        for number, vocabulary in enumerate(self.vocabularies.values()):
            record |= nested(f"words{number}", vocabulary.entry)
        return record

    @classmethod
    def from_record(cls, plugin: Kind, record: Record) -> Self:
        """The inverse of `to_record`."""
        vocabularies = {}
        for number, (count, size, transform, exact) in enumerate(record["words"]):
            words = unnested(f"words{number}", record)
            vocabulary = Vocabulary(Entry.of(words), digest(words), exact)
            vocabularies[Words(count, size, transform)] = vocabulary
        state = unnested("state", record)
        return cls(plugin, Entry.of(state), vocabularies, stage_key(plugin, vocabularies, state))


@dataclass(frozen=True, eq=False)
class ImageContext:
    """The `Context` of one view, narrowed to `rows` of its photograph's features."""

    bench: Bench
    fitted: Fitted[Any]
    view: View
    state: Record
    rows: Array | None = None
    weights: Array | None = None
    is_query: bool = False
    stream: str = ""

    @property
    def key(self) -> str:
        return self.view.photo.key

    @cached_property
    def rng(self) -> np.random.Generator:
        return random_stream(self.bench.seed, self.key, self.stream)

    @property
    def box(self) -> Box | None:
        if self.view.box is None:
            return None
        entry = self.bench.detected(self.view.photo)
        ends = np.reshape(self.view.box, (2, 2))
        ends = rescale_points(ends, entry["original_size"], entry["image_size"])
        left, top, right, bottom = ends.ravel().tolist()
        return left, top, right, bottom

    def features(self) -> Features:
        """The features that this context's rows line up with."""
        features = self.bench.features(self.view.photo)
        return features if self.rows is None else features.take(self.rows)

    def image(self, *, color: bool = False) -> Array:
        self._require(self.fitted.needs.image or self.fitted.needs.redetection, "image=True")
        return self.bench.image(self.view.photo, color=color)

    def detect(self, image: Array) -> Features:
        self._require(self.fitted.needs.redetection, "redetection=True")
        return self.bench.detect(image)

    def vocabulary(self, request: Words) -> Vocabulary:
        if request not in self.fitted.vocabularies:
            self._require(False, f"words=({request},)")
        return self.fitted.vocabularies[request]

    def words(self, request: Words) -> Assignment:
        entry = self.bench.assigned(self.view.photo, self.vocabulary(request), request.count)
        both = entry["ids"], entry["distances"]
        kept = both if self.rows is None else (array.take(self.rows, axis=0) for array in both)
        return Assignment(*(array[:, : request.count] for array in kept))

    def output(self, model: ImageModel) -> Array:
        self._require(model in self.fitted.needs.models, "models=(...)")
        return np.asarray(self.fitted.output(self.bench, model, self.view)["output"])

    def with_state(self, state: Record) -> Self:
        return replace(self, state=state)

    def _require(self, declared: bool, need: str) -> None:
        if not declared:
            raise KeysieveError(
                f"it uses what it did not declare; return Needs({need}) from needs()"
            )
