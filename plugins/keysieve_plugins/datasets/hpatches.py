"""The HPatches full-image sequences (Balntas et al., CVPR 2017)."""

from dataclasses import dataclass
from typing import ClassVar

from keysieve.api import KeysieveError, option
from keysieve_plugins.datasets._sequences import ImageSequence, SequenceDataset

_PREFIXES = {"all": "", "illumination": "i_", "viewpoint": "v_"}


@dataclass
class HPatches(SequenceDataset):
    """Matching on HPatches: 1.ppm to 6.ppm, with H_1_2 to H_1_6."""

    name: ClassVar[str] = "hpatches"

    subset: str = option("all", "Which kind of change to use", choices=tuple(_PREFIXES))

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
        return sequences
