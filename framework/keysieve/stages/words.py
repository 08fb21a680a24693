"""Finds each keypoint's nearest visual words, behind the cache."""

import threading
from contextlib import nullcontext

from keysieve.compute.threads import as_one_task
from keysieve.compute.timing import timed
from keysieve.contracts.vocabulary import Vocabulary
from keysieve.core.digests import joined
from keysieve.images.photos import Photo
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import CacheEntry

_LONG_FROM = 10


class _Held(threading.local):
    """The last long lists that stayed off the disk. The thread that found them selects next."""

    key = ""
    entry: CacheEntry


_held = _Held()


def assigned(workspace: Workspace, photo: Photo, vocabulary: Vocabulary, count: int) -> CacheEntry:
    """The "ids" and "distances" of at least each keypoint's `count` nearest words.

    A search for many words also answers the usual one for a few, which encoders make next.
    """

    def key(count: int) -> str:
        search = f"{count} {vocabulary.is_approximate}"
        return joined(workspace.features_key(photo), vocabulary.key, search)

    cache, count = workspace.cache, vocabulary.searched(count)
    is_held = count >= _LONG_FROM and not workspace.keeps_long_lists
    if is_held and _held.key == key(count):
        return _held.entry
    if (entry := cache.find("words", key(count))) is not None:
        return entry
    descriptors, few = workspace.features(photo).descriptors, vocabulary.searched(1)
    index = vocabulary.index()
    with as_one_task() if cache.root else nullcontext():  # Its time is a thread's.
        words, seconds = timed(lambda: vocabulary.assign(descriptors, count))
        if count > few and len(descriptors) and cache.find("words", key(few)) is None:
            ids, distances = index.narrowed(vocabulary.embed(descriptors), words, few)
            alone = seconds * index.share_seen(few) / index.share_seen(count)
            cache.put("words", key(few), {"ids": ids, "distances": distances}, alone)
    if not is_held:
        return cache.put("words", key(count), words._asdict(), seconds)
    _held.key, _held.entry = key(count), CacheEntry.of(words._asdict(), seconds)
    return _held.entry
