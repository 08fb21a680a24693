"""Fits selectors for `keysieve.select`, and keeps the last few in memory."""

import os
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from copy import copy
from functools import cache
from pathlib import Path
from typing import TypeAlias

from cachetools import LRUCache, cached

from keysieve.apply.detection import ImageFeatures, OpencvFeatures, Unknown, adopt
from keysieve.compute.threads import using_threads
from keysieve.contracts.selectors import Selector
from keysieve.core.digests import joined
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features
from keysieve.core.files import mark_own
from keysieve.core.settings import VocabularySettings
from keysieve.images.photos import Photo, photos_in
from keysieve.images.samples import training_photographs
from keysieve.stages.saved import descriptor_type
from keysieve.stages.selection import SelectorChain
from keysieve.stages.training import Trainer
from keysieve.stages.training_set import TrainingSet
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import Cache
from keysieve.storage.fingerprints import plugin_key

PathLike: TypeAlias = str | os.PathLike[str]
ImageSet: TypeAlias = PathLike | Sequence[Features | OpencvFeatures]

_REMEMBERED = 8


@cache
def _embedded() -> list[Photo]:
    return [Photo(path.name, path) for path in training_photographs()]


def _members(collection: ImageSet, like: ImageFeatures) -> list[ImageFeatures]:
    if isinstance(collection, str | os.PathLike):
        return []
    named = None if isinstance(like.detector, Unknown) else like.detector
    members = [
        each if isinstance(each, ImageFeatures) else adopt(each, None, named) for each in collection
    ]
    members = [member for member in members if len(member)]
    if other := {descriptor_type(member) for member in members} - {descriptor_type(like)}:
        raise KeysieveError(
            f"The collection has descriptors of {other.pop()}, and the features have "
            f"{descriptor_type(like)}. Use one detector for all."
        )
    return members


def _check_fittable(
    selector: Selector,
    like: ImageFeatures,
    collection: ImageSet | None,
    members: Sequence[ImageFeatures],
) -> None:
    needs, label = selector.needs(), f"selector={selector.name}"
    has_own_photos = selector.learns() and selector.training_photos() is not None
    if selector.learns() and not has_own_photos:
        if not collection:
            raise KeysieveError(
                f"{label} learns from a collection of images. Pass collection=[the features of "
                "each image], or use a selector that `keysieve select FOLDER save_selector=FILE` "
                "has saved."
            )
        if (needs.image or needs.redetection) and any(each.photo is None for each in members):
            raise KeysieveError(
                f"{label} needs the collection's images. Make its features with keysieve.detect, "
                "or give a folder as the collection."
            )
    detects = has_own_photos or ((selector.learns() or needs.words) and not members)
    if detects and isinstance(like.detector, Unknown):
        raise KeysieveError(
            f"{label} learns from photographs, so it must know what found your features. Name it, "
            "as in detector='orb', or use a saved selector."
        )


def fit_chain(
    selectors: Sequence[Selector],
    like: ImageFeatures,
    collection: ImageSet | None,
    seed: int,
    folder: PathLike | None,
) -> SelectorChain:
    """Fit on `collection`. Without one, vocabularies come from the embedded photographs."""
    members = _members(collection or (), like)
    for selector in selectors:
        _check_fittable(selector, like, collection, members)
    known = {each.member.photo: each.member for each in members}
    photos, description = list(known), "images of the collection"
    if collection is None:
        photos, description = _embedded(), "embedded photographs"
    elif isinstance(collection, str | os.PathLike):
        photos = photos_in(Path(collection).expanduser())

    root = None if folder is None else Path(folder).expanduser().absolute()
    workspace = Workspace(
        like.detector, like.max_size, seed, Cache(root), device=like.device, known=known
    )
    sources = sorted(map(workspace.features_key, photos))
    key = joined(workspace.key, f"{seed} {root}", *map(plugin_key, selectors), *sources)
    return _fit(key, selectors, TrainingSet(workspace, photos, description))


@cached(LRUCache(_REMEMBERED), key=lambda key, *_: key, condition=threading.Condition())
def _fit(_key: str, selectors: Sequence[Selector], images: TrainingSet) -> SelectorChain:
    if (root := images.workspace.cache.root) is not None:
        mark_own(root)
    trainer = Trainer(images, VocabularySettings())
    detector = images.workspace.detector
    is_long = any((s.learns() and not s.shipped(detector)) or s.needs().words for s in selectors)
    with using_threads(None) if is_long else nullcontext():
        # Copies, so that a caller who changes an option doesn't change what is remembered.
        return SelectorChain([trainer.fit(copy(selector)) for selector in selectors])
