"""The HPatches full-image sequences (Balntas et al., CVPR 2017)."""

from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

import numpy as np

from keysieve.api import Array, KeysieveError, MatchingData, Pair, Photo, Warp, option
from keysieve_plugins.datasets._sequences import ImageSequence, SequenceDataset

_PREFIXES = {"all": "", "illumination": "i_", "viewpoint": "v_"}
_LARGE = (
    "i_contruction", "i_crownnight", "i_dc", "i_pencils", "i_whitebuilding", "v_artisans",
    "v_astronautis", "v_talent",
)  # fmt: skip


@dataclass
class HPatches(SequenceDataset):
    """Matching on HPatches: 1.ppm to 6.ppm, with H_1_2 to H_1_6."""

    name: ClassVar[str] = "hpatches"

    subset: str = option("all", "Which kind of change to use", choices=tuple(_PREFIXES))
    large: bool = option(True, "Use the eight large sequences too, which many papers leave out")
    shorter_side: int | None = option(
        None, "Resize every image to this shorter side, and score in its new pixels", minimum=16
    )

    def load(self, seed: int) -> MatchingData:
        """The pairs, resized if asked."""
        data = super().load(seed)
        if (side := self.shorter_side) is None:
            return data

        @cache
        def resized(photo: Photo) -> tuple[Photo, Array]:
            size = photo.size()
            width, height = (length * side // min(size) for length in size)
            warp = Warp.resizing(size, (width, height))
            return replace(photo, warp=warp), warp.homography

        def resized_pair(pair: Pair) -> Pair:
            (reference, back), (target, forth) = resized(pair.reference), resized(pair.target)
            return Pair(
                reference, target, forth @ pair.homography @ np.linalg.inv(back), pair.group
            )

        return replace(data, pairs=[*map(resized_pair, data.pairs)])

    def chosen(self, sequences: list[ImageSequence]) -> list[ImageSequence]:
        """The requested sequences that belong to the subset."""
        prefix = _PREFIXES[self.subset]
        sequences = [
            sequence
            for sequence in super().chosen(sequences)
            if sequence.short_name.startswith(prefix)
        ]
        if not sequences:
            raise KeysieveError(
                f"dataset.subset={self.subset}: no chosen sequence in {self.root} has a name "
                f"that starts with '{prefix}'. Use dataset.subset=all."
            )
        kept = [each for each in sequences if self.large or each.short_name not in _LARGE]
        if not kept:
            raise KeysieveError("dataset.large=false leaves out every chosen sequence.")
        return kept
