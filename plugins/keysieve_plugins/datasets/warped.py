"""A matching benchmark from any photographs, with exactly known homographies."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import Dataset, MatchingData, Pair, option
from keysieve_plugins.datasets._files import root_folder, some_photos
from keysieve_plugins.datasets._synthetic import homography_of, sources, view_of


@dataclass
class Warped(Dataset):
    """Matching between each photograph and seeded warps of it (synthetic)."""

    group_noun: ClassVar[str] = "photograph"
    name: ClassVar[str] = "warped"

    root: str | None = option(None, "Folder of photographs; unset for the embedded ones")
    views: int = option(3, "Warped views matched against each photograph", minimum=1, maximum=1000)
    strength: float = option(1.0, "How far a view departs; 0 is no change", minimum=0, maximum=1.5)

    def load(self, seed: int) -> MatchingData:
        """Pair each photograph, as the reference, with each of its views."""
        own = some_photos(root_folder(self.root, self.name)) if self.root else None
        photos, warnings = sources(own)
        pairs = []
        for photo in photos:
            to_original = np.linalg.inv(homography_of(photo))
            for number in range(1, self.views + 1):
                view = view_of(photo, f"view{number}", seed, self.strength)
                pairs.append(Pair(photo, view, homography_of(view) @ to_original, photo.id))
        return MatchingData(pairs, synthetic=True, warnings=warnings)
