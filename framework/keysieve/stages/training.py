"""Trains vocabularies and fits plugins, on images that may serve as evidence."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from keysieve.arrays import Array
from keysieve.cache import Entry
from keysieve.contracts.context import Context, ImageModel
from keysieve.errors import KeysieveError
from keysieve.features import Features
from keysieve.keys import digest, random_stream
from keysieve.photos import Photo, photos_in
from keysieve.runner import Runner
from keysieve.settings import VocabularySettings
from keysieve.stages.bench import Bench, cropped
from keysieve.stages.evidence import Evidence
from keysieve.stages.fitted import Fitted, ImageContext, Kind, View, stage_key
from keysieve.vocabulary import Vocabulary, Words, default_size

Item = TypeVar("Item")
Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class TrainingCollection:
    """The `Collection` handed to one plugin's `fit`."""

    evidence: Evidence
    unfitted: Fitted[Any]

    @property
    def photos(self) -> Sequence[Photo]:
        return self.evidence.photos

    @cached_property
    def rng(self) -> np.random.Generator:
        return random_stream(self.evidence.bench.seed, "fit")

    def features(self, photo: Photo) -> Features:
        return self.evidence.bench.features(photo)

    def context(self, photo: Photo) -> Context:
        return ImageContext(self.evidence.bench, self.unfitted, View(photo), {}, stream="fit")

    def vocabulary(self, request: Words) -> Vocabulary:
        return self.unfitted.vocabularies[request]

    def image(self, photo: Photo) -> Array:
        return self.evidence.bench.image(photo)

    def detect(self, image: Array) -> Features:
        return self.evidence.bench.detect(image)

    def sample(self, count: int) -> Array:
        return self.evidence.sample(count)

    def map(self, function: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
        return self.evidence.runner.map(f"Fitting {self.unfitted.plugin.name}", function, items)


def prepare(
    fitted: Fitted[Any], bench: Bench, runner: Runner, views: Sequence[View]
) -> dict[str, float]:
    """Compute the words and model outputs that `fitted` needs; gives their seconds, by a name."""
    for model, key in zip(fitted.needs.models, fitted.model_keys, strict=True):
        photos = [cropped(view.photo, view.box) for view in views]
        size = model.batch_size
        batches = [photos[start : start + size] for start in range(0, len(photos), size)]
        runner.distribute(f"Running {model.name}", partial(_run_model, bench, model, key), batches)
    totals: dict[str, float] = {}
    if fitted.vocabularies or fitted.needs.models:
        for seconds in runner.distribute("Assigning words", partial(fitted.prepare, bench), views):
            for name, value in seconds.items():
                totals[name] = totals.get(name, 0.0) + value
    return totals


def _run_model(bench: Bench, model: ImageModel, key: str, photos: Sequence[Photo]) -> None:
    bench.outputs(model, key, photos)


@dataclass(eq=False)
class Trainer:
    """Fits on `evidence`, or on other photographs less those that are `scored`.

    Attributes:
        scored: Source keys of every image of the dataset.
        queries: Keys of the query images, which train nothing.
        fitted_on: What each model was fitted on, for the run's provenance.
    """

    evidence: Evidence
    settings: VocabularySettings
    scored: frozenset[str] = frozenset()
    queries: frozenset[str] = frozenset()
    fitted_on: dict[str, dict[str, Any]] = field(default_factory=dict)
    _sources: dict[str, Evidence] = field(default_factory=dict)

    def _other(self, photos: Iterable[Photo], barred: frozenset[str], description: str) -> Evidence:
        allowed = [photo for photo in photos if photo.source_key not in barred]
        if not allowed:
            raise KeysieveError(
                f"None of the {description} can be trained on: there are none, or all are being "
                "scored. Give a folder of other photographs."
            )
        return Evidence(self.evidence.bench, self.evidence.runner, allowed, description)

    @cached_property
    def _word_evidence(self) -> Evidence:
        if self.settings.train is None:
            return self.evidence
        photos = photos_in(Path(self.settings.train).expanduser())
        return self._other(photos, self.queries, f"photographs in {self.settings.train}")

    def seen_by(self, stages: Iterable[Fitted[Any]]) -> list[str]:
        """Keys of the images that these plugins learnt from, and of those images' originals."""
        keys = [k for s in stages for k in (s.key, *(v.key for v in s.vocabularies.values()))]
        sources = [self._sources[key] for key in keys if key in self._sources]
        photos = [photo for source in sources for photo in source.photos]
        return sorted({key for photo in photos for key in (photo.key, photo.source_key)})

    def _note(self, model: str, key: str, evidence: Evidence, entry: Entry) -> None:
        self._sources[key] = evidence
        self.fitted_on[model] = {
            "on": evidence.description,
            "images": len(evidence.photos),
            "fingerprint": digest([photo.key for photo in evidence.photos]),
            "timed_on": entry.timed_on,
            "found": {k: v for k, v in entry.items() if type(v) in (int, float) and "." not in k},
        }

    def refuse_hopeless_size(self, requests: Iterable[Words]) -> None:
        """Refuse a vocabulary far larger than the data, judging by a few images."""
        size = max((request.size or self.settings.size or 0 for request in requests), default=0)
        if not size or not self._word_evidence.photos:
            return
        evidence = self._word_evidence
        few = Evidence(evidence.bench, evidence.runner, evidence.photos[:12], "")
        if max(few.counts) and size > 3 * max(few.counts) * len(evidence.photos):
            estimate = round(np.mean(few.counts) * len(evidence.photos))
            raise _too_many_words(size, f"roughly {estimate:,}", evidence)

    def vocabulary(self, request: Words) -> Vocabulary:
        """Train the requested vocabulary on unthinned features, unless it is cached."""
        evidence = self._word_evidence
        total = sum(evidence.counts)
        size = request.size or self.settings.size or default_size(total)
        if total and size > total:
            raise _too_many_words(size, f"{total:,}", evidence)

        key, entry = evidence.words(size, request.transform)
        self._note(f"vocabulary of {size} words ({request.transform})", key, evidence, entry)
        return Vocabulary(entry, key, self.settings.exact)

    def fit(self, plugin: Kind) -> Fitted[Kind]:
        """Give a plugin its vocabularies, and its state if it learns one."""
        vocabularies = {request: self.vocabulary(request) for request in plugin.needs().words}
        unfitted = Fitted(plugin, Entry.of({}), vocabularies, stage_key(plugin, vocabularies))
        if not plugin.learns():
            return unfitted
        evidence = self.evidence
        if (photos := plugin.training_photos()) is not None:
            if evidence.bench.reads_stored:
                raise KeysieveError(
                    f"{plugin.kind}={plugin.name} learns by detecting in other photographs, and "
                    f"detector={evidence.bench.detector.name} only reads stored features. "
                    "Fit it on the dataset itself (for learned: selector.source=matches)."
                )
            evidence = self._other(photos, self.scored, f"training photographs of {plugin.name}")
        bench = evidence.bench
        key = digest(unfitted.key, evidence.key, bench.seed)
        if (state := bench.cache.find("fit", key)) is None:
            # Done first, so that the time of the fit is its own.
            evidence.counts  # noqa: B018
            prepare(unfitted, bench, evidence.runner, [View(photo) for photo in evidence.photos])
            collection = TrainingCollection(evidence, unfitted)
            state = bench.cache.get_shared("fit", key, lambda: plugin.fit(collection))
        if state:
            self._note(f"{plugin.kind} {plugin.name}", key, evidence, state)
        return Fitted(plugin, state, vocabularies, key)


def _too_many_words(size: int, descriptors: str, evidence: Evidence) -> KeysieveError:
    return KeysieveError(
        f"{size:,} words are more than the {descriptors} descriptors of the "
        f"{len(evidence.photos)} {evidence.description}. Lower vocabulary.size (or "
        "encoder.clusters), leave it unset, or give a larger folder as vocabulary.train."
    )
