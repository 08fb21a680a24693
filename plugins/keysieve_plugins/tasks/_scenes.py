"""What the tasks on scenes share."""

from importlib import import_module
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Data, Pose, SceneData, Task


class SceneTask(Task):
    """A task on images with cameras and true poses."""

    data: ClassVar[type[Data]] = SceneData
    dataset: ClassVar[str] = "rooms"
    uses: ClassVar[tuple[str, ...]] = ("matcher",)
    uses_device: ClassVar[bool] = False

    def setup(self, device: str) -> None:
        for library in ("poselib", "scipy.sparse.csgraph"):  # So that no scene is billed for it.
            import_module(library)


def pose_from(matrix: Array | None) -> Pose | None:
    """The pose in a prediction's (3, 4) matrix, unless it was not found."""
    if matrix is None or not np.isfinite(matrix).all():
        return None
    return Pose(matrix[:, :3], matrix[:, 3])


def ransac_options(rng: np.random.Generator) -> dict[str, float]:
    """PoseLib's options but for the tolerance."""
    return {"min_iterations": 200, "max_iterations": 5000, "seed": int(rng.integers(2**31))}
