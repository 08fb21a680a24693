"""A bench for features that a caller already has, so that the usual stages run on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from keysieve.arrays import Record
from keysieve.cache import Cache, Entry
from keysieve.features import Features
from keysieve.keys import digest, joined
from keysieve.photos import Photo
from keysieve.stages.bench import Bench


@dataclass(frozen=True, eq=False)
class Scratch(Cache):
    """A cache that shares nothing, and whose entries go when it does."""

    root: None = None
    entries: dict[tuple[str, str], Entry] = field(default_factory=dict)

    def find(self, stage: str, key: str) -> Entry | None:
        return self.entries.get((stage, key))

    def put(self, stage: str, key: str, record: Record, seconds: float) -> Entry:
        return self.entries.setdefault((stage, key), Entry.of(record, seconds))


@dataclass(frozen=True, eq=False)
class Given:
    """A photograph and a read-only copy of its features, in the photograph's pixels."""

    photo: Photo
    entry: Entry
    key: str

    @classmethod
    def of(cls, photo: Photo, features: Features) -> "Given":
        record = {**features.to_record(), "original_size": features.image_size}
        return cls(photo, Entry.of(record), digest(photo.key, record))


@dataclass(frozen=True, eq=False)
class GivenBench(Bench):
    """Takes the features of the photographs in `given` as they are, and detects in all others."""

    given: Mapping[Photo, Given] = field(default_factory=dict)

    def features_key(self, photo: Photo) -> str:
        if photo in self.given:
            return joined(self.key, self.given[photo].key)
        return super().features_key(photo)

    def detected(self, photo: Photo) -> Entry:
        return self.given[photo].entry if photo in self.given else super().detected(photo)
