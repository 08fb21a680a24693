"""Fitted selectors as files, to be used on other images and other machines."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from keysieve.contracts.registry import describe, rebuild
from keysieve.contracts.selectors import Selector
from keysieve.contracts.vocabulary import Vocabulary, Words
from keysieve.core.arrays import Record, nested, unnested
from keysieve.core.digests import file_digest
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features
from keysieve.stages.fitted import Fitted
from keysieve.stages.selection import SelectorChain
from keysieve.storage.archives import load_archive, save_archive

FORMAT = 1


def descriptor_type(features: Features) -> str:
    """What must be the same for a fitted model to apply to other features."""
    length, dtype = features.descriptors.shape[1], features.descriptors.dtype
    return f"{length} {dtype} ({features.metric})"


def chain_record(chain: SelectorChain, shared: Mapping[Words, Vocabulary] = {}) -> dict[str, Any]:
    """A chain's options, states and vocabularies, less those that its file has `shared`."""
    record: dict[str, Any] = {"selectors": [describe(selector) for selector in chain.selectors]}
    for position, stage in enumerate(chain.stages):
        record |= nested(f"stage{position}", stage.to_record(shared))
    return record


def chain_from_record(record: Record, shared: Mapping[Words, Vocabulary] = {}) -> SelectorChain:
    """The inverse of `chain_record`."""
    return SelectorChain(
        [
            Fitted.from_record(
                rebuild(Selector, selector), unnested(f"stage{position}", record), shared
            )
            for position, selector in enumerate(record["selectors"])
        ]
    )


class SavedSelector(NamedTuple):
    """A fitted chain, with the detector and descriptors that it was fitted for.

    Attributes:
        fitted_on: What each of its models was fitted on, as in a run's provenance.
        seen: Digests of the images that it learnt from, which it can't be fairly scored on.
    """

    chain: SelectorChain
    detector: str
    descriptors: str
    fitted_on: dict[str, Any]
    seen: list[str]

    def save(self, path: Path) -> None:
        """Write the file, replacing any that is there."""
        about = {name: value for name, value in self._asdict().items() if name != "chain"}
        save_archive(path, "selector", FORMAT, chain_record(self.chain) | about)

    @classmethod
    def load(cls, path: Path) -> "SavedSelector":
        """Read a file. It names plugins that must be installed, and holds no code."""
        record = load_archive(path, "selector", FORMAT)
        return cls(chain_from_record(record), *(record[name] for name in cls._fields[1:]))

    def refuse_seen(self, unseen: Mapping[str, str]) -> None:
        """Refuse to be scored on images that it learnt from, given as their ids by their keys."""
        if seen := sorted({unseen[key] for key in self.seen if key in unseen}):
            raise KeysieveError(
                f"The saved selector learnt from {len(seen)} of the images that it would be scored "
                f"on, such as {seen[0]}, so its score would be too high. Score it on other images, "
                "or fit it within the run."
            )

    def check(self, sample: Features) -> None:
        """Refuse features of another kind than it was fitted for."""
        if (given := descriptor_type(sample)) != self.descriptors:
            raise KeysieveError(
                f"The saved selector was fitted for detector={self.detector}, with descriptors "
                f"of {self.descriptors}; these are {given}. Use that detector, or fit again."
            )


def saved_selector(path: Path) -> SavedSelector:
    """The selector in a file, read again only when the file changes."""
    if not path.is_file():
        raise KeysieveError(f"The selector file {path} does not exist. Check the path.")
    return _saved_selector(path, file_digest(path))


@lru_cache(8)
def _saved_selector(path: Path, _content: str) -> SavedSelector:
    return SavedSelector.load(path)
