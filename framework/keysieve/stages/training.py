"""Trains vocabularies and fits plugins, on images that may be learnt from."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from keysieve.contracts.context import Context, ImageModel
from keysieve.contracts.plugin import blaming
from keysieve.contracts.selectors import Selector
from keysieve.contracts.vocabulary import Vocabulary, Words, default_size
from keysieve.core.arrays import Array, Record, checked_record
from keysieve.core.digests import digest, random_stream
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features
from keysieve.core.settings import VocabularySettings
from keysieve.images.photos import Photo, View, photos_in
from keysieve.stages.fitted import Fitted, ImageContext, Kind, stage_key
from keysieve.stages.saved import saved_selector
from keysieve.stages.training_set import TrainingSet
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import CacheEntry

Item = TypeVar("Item")
Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class TrainingCollection:
    """The `Collection` handed to one plugin's `fit`."""

    images: TrainingSet
    unfitted: Fitted[Any]

    @property
    def photos(self) -> Sequence[Photo]:
        return self.images.photos

    @cached_property
    def rng(self) -> np.random.Generator:
        return random_stream(self.images.workspace.seed, "fit")

    def features(self, photo: Photo) -> Features:
        return self.images.workspace.features(photo)

    def context(self, photo: Photo) -> Context:
        return ImageContext(self.images.workspace, self.unfitted, View(photo), {}, stream="fit")

    def vocabulary(self, request: Words) -> Vocabulary:
        return self.unfitted.vocabularies[request]

    def image(self, photo: Photo) -> Array:
        return self.images.workspace.image(photo)

    def detect(self, image: Array) -> Features:
        return self.images.workspace.detect(image)

    def sample(self, count: int) -> Array:
        return self.images.sample(count)

    def map(self, function: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
        return self.images.workspace.runner.map(
            f"Fitting {self.unfitted.plugin.name}", function, items
        )

    def fit(self) -> Record:
        """What the plugin learns from this collection."""
        plugin = self.unfitted.plugin
        state = self.images.workspace.ready(plugin).fit(self)
        with blaming(plugin):
            return checked_record(state, "fit")


def run_models(fitted: Fitted[Any], workspace: Workspace, views: Sequence[View]) -> None:
    """Compute the model outputs that `fitted` needs, in batches."""
    runner = workspace.runner
    for plugin in (workspace.detector, fitted.plugin, *fitted.needs.models):
        workspace.key_of(plugin)  # Made here, so that the workers get it.
    for model in fitted.needs.models:
        photos = [view.photo.cropped(view.box) for view in views]
        size = model.batch_size
        batches = [photos[start : start + size] for start in range(0, len(photos), size)]
        runner.distribute(f"Running {model.name}", partial(_run_model, workspace, model), batches)


def prepare(fitted: Fitted[Any], workspace: Workspace, views: Sequence[View]) -> dict[str, float]:
    """Compute the words and model outputs that `fitted` needs; gives their seconds, by a name."""
    run_models(fitted, workspace, views)
    totals: dict[str, float] = {}
    if fitted.vocabularies or fitted.needs.models:
        for seconds in workspace.runner.distribute(
            "Assigning words", partial(fitted.prepare, workspace), views
        ):
            for name, value in seconds.items():
                totals[name] = totals.get(name, 0.0) + value
    return totals


def _run_model(workspace: Workspace, model: ImageModel, photos: Sequence[Photo]) -> None:
    workspace.outputs(model, photos)


@dataclass(eq=False)
class Trainer:
    """Fits on `images`, or on other photographs less those that are `scored`.

    Attributes:
        scored: Source keys of every image of the dataset.
        queries: Keys of the query images, which train nothing.
        frozen: Vocabularies that are given out in place of training any.
        fewest_words: The least default size of a vocabulary.
        fitted_on: What each model was fitted on, for the run's provenance.
    """

    images: TrainingSet
    settings: VocabularySettings
    scored: frozenset[str] = frozenset()
    queries: frozenset[str] = frozenset()
    frozen: Mapping[Words, Vocabulary] = field(default_factory=dict)
    fewest_words: int = 1
    fitted_on: dict[str, dict[str, Any]] = field(default_factory=dict)
    _sources: dict[str, TrainingSet] = field(default_factory=dict)
    _seen_before: dict[str, list[str]] = field(default_factory=dict)

    def _other(
        self, photos: Iterable[Photo], barred: frozenset[str], description: str
    ) -> TrainingSet:
        allowed = [photo for photo in photos if photo.source_key not in barred]
        if not allowed:
            raise KeysieveError(
                f"None of the {description} can be trained on: there are none, or all are being "
                "scored. Give a folder of other photographs."
            )
        return TrainingSet(self.images.workspace, allowed, description)

    @cached_property
    def _word_images(self) -> TrainingSet:
        if self.settings.train is None:
            return self.images
        photos = photos_in(Path(self.settings.train).expanduser())
        return self._other(photos, self.queries, f"photographs in {self.settings.train}")

    def seen_by(self, stages: Iterable[Fitted[Any]]) -> list[str]:
        """Keys of the images that these plugins learnt from, and of those images' originals."""
        keys = [k for s in stages for k in (s.key, *(v.key for v in s.vocabularies.values()))]
        sources = [self._sources[key] for key in keys if key in self._sources]
        photos = [photo for source in sources for photo in source.photos]
        seen = {key for photo in photos for key in (photo.key, photo.source_key)}
        return sorted(seen.union(*(self._seen_before.get(key, ()) for key in keys)))

    def _note(self, model: str, key: str, images: TrainingSet, entry: CacheEntry) -> None:
        self._sources[key] = images
        self.fitted_on[model] = {
            "on": images.description,
            "images": len(images.photos),
            "fingerprint": digest([photo.key for photo in images.photos]),
            "timed_on": entry.timed_on,
            "found": {k: v for k, v in entry.items() if type(v) in (int, float) and "." not in k},
        }

    def refuse_hopeless_size(self, requests: Iterable[Words]) -> None:
        """Refuse a vocabulary far larger than the data, judging by a few images."""
        size = max((request.size or self.settings.size or 0 for request in requests), default=0)
        if not size or not self._word_images.photos:
            return
        images = self._word_images
        few = TrainingSet(images.workspace, images.photos[:12], "")
        if max(few.counts) and size > 3 * max(few.counts) * len(images.photos):
            estimate = round(np.mean(few.counts) * len(images.photos))
            raise _too_many_words(size, f"roughly {estimate:,}", images)

    def vocabulary(self, request: Words) -> Vocabulary:
        """Train the requested vocabulary on unthinned features, unless it is cached."""
        if request in self.frozen:
            return self.frozen[request]
        images = self._word_images
        total = sum(images.counts)
        size = request.size or self.settings.size or default_size(total, self.fewest_words)
        if total and size > total:
            raise _too_many_words(size, f"{total:,}", images)

        entry = images.words(size, request.transform)
        key = digest(dict(entry))  # As after loading it from a file, so both share cached words.
        self._note(f"vocabulary of {size} words ({request.transform})", key, images, entry)
        return Vocabulary(entry, key, self.settings.exact)

    def fit(self, plugin: Kind) -> Fitted[Kind]:
        """As `learn`, unless the plugin ships a state that has seen no scored image."""
        detector = self.images.workspace.detector
        path = plugin.shipped(detector) if isinstance(plugin, Selector) else None
        if path is None or not self.scored.isdisjoint((saved := saved_selector(path)).seen):
            return self.learn(plugin)
        [stage] = saved.chain.stages
        key = stage_key(plugin, stage.vocabularies, stage.key)
        self.fitted_on |= saved.fitted_on
        self._seen_before[key] = saved.seen
        return Fitted(plugin, stage.state, stage.vocabularies, key)

    def learn(self, plugin: Kind) -> Fitted[Kind]:
        """Give a plugin its vocabularies, and its state if it learns one."""
        needs = plugin.needs()
        requests = needs.words if len(self.images.photos) >= needs.words_from else ()
        vocabularies = {request: self.vocabulary(request) for request in requests}
        unfitted = Fitted(plugin, CacheEntry.of({}), vocabularies, stage_key(plugin, vocabularies))
        if not plugin.learns():
            return unfitted
        images = self.images
        if (photos := plugin.training_photos()) is not None:
            if images.workspace.reads_stored:
                raise KeysieveError(
                    f"{plugin.kind}={plugin.name} learns by detecting in other photographs, and "
                    f"detector={images.workspace.detector.name} only reads stored features. "
                    "Fit it on the dataset itself (for learned: selector.source=matches)."
                )
            images = self._other(photos, self.scored, f"training photographs of {plugin.name}")
        workspace = images.workspace
        key = digest(unfitted.key, images.key, workspace.seed)
        if (state := workspace.cache.find("fit", key)) is None:
            # Done first, so that the time of the fit is its own.
            images.counts  # noqa: B018
            prepare(unfitted, workspace, [View(photo) for photo in images.photos])
            state = workspace.cache.get_shared("fit", key, TrainingCollection(images, unfitted).fit)
        if state:
            self._note(f"{plugin.kind} {plugin.name}", key, images, state)
        return Fitted(plugin, state, vocabularies, key)


def _too_many_words(size: int, descriptors: str, images: TrainingSet) -> KeysieveError:
    return KeysieveError(
        f"{size:,} words are more than the {descriptors} descriptors of the "
        f"{len(images.photos)} {images.description}. Lower vocabulary.size (or "
        "encoder.clusters), leave it unset, or give a larger folder as vocabulary.train."
    )
