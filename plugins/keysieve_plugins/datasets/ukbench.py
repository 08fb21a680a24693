"""The University of Kentucky benchmark (Nistér and Stewénius, CVPR 2006)."""

from dataclasses import dataclass, replace
from typing import ClassVar

from keysieve.api import RetrievalData
from keysieve_plugins.datasets._files import fold, stem
from keysieve_plugins.datasets._numbered import Numbered
from keysieve_plugins.datasets._retrieval import RetrievalDataset, group_queries


@dataclass
class UkBench(RetrievalDataset):
    """Retrieval on UKBench: four views of each object, every one a query."""

    name: ClassVar[str] = "ukbench"

    def read(self, seed: int) -> RetrievalData:
        """Group the images by fours. A query counts among its own four positives."""
        root, photos = self.own_photos()
        # The archive repeats every image, smaller, in a folder of thumbnails.
        photos = [photo for photo in photos if "thumbnails" not in fold(photo.id).split("/")]
        images = Numbered.find(root, photos, prefix="ukbench", example="ukbench00000.jpg")
        groups = {
            str(group): [images.require(4 * group + view) for view in range(4)]
            for group in sorted({number // 4 for number in images.photos})
        }
        queries = [replace(q, id=stem(q.photo)) for q in group_queries(groups, finds_itself=True)]
        return replace(images.data(queries), protocol="ukbench")
