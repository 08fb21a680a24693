"""Zhao et al., "ALIKED: A lighter keypoint and descriptor extraction network via deformable
transformation", IEEE Transactions on Instrumentation and Measurement, 2023."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from keysieve.api import Array, Detector, Features, fit_within, option, resize, size_of
from keysieve_plugins._learned import loaded, network_inputs, running, weights_file

PUBLISHED = "https://github.com/Shiaoming/ALIKED/raw/main/models/aliked-{}.pth"
_SMALLEST_SIDE = 8


@dataclass
class Aliked(Detector):
    """A small network's keypoints and float descriptors. It needs the extra `learned`."""

    name: ClassVar[str] = "aliked"
    color: ClassVar[bool] = True
    model: str = option("n16", "The published variant.", choices=("t16", "n16", "n16rot", "n32"))
    weights: str | None = option(None, "That variant's file. Unset: download the published one.")
    threshold: float = option(
        0.2, "Least score; higher gives fewer points.", minimum=0.001, maximum=1
    )
    size: int = option(1024, "Shrink larger images to this longer side; 0 for never.", minimum=0)

    def _file(self) -> Path:
        return weights_file(self.weights, PUBLISHED.format(self.model), "detector=aliked")

    def inputs(self) -> Sequence[str]:
        return network_inputs(self._file())

    def setup(self, device: str) -> None:
        file = self._file()
        from kornia.feature import ALIKED

        net = ALIKED(f"aliked-{self.model}", detection_threshold=self.threshold)
        self._net = loaded(net, file, device)

    def detect(self, image: Array) -> Features:
        import torch

        small = resize(image, fit_within(size_of(image), self.size))
        if min(size_of(small)) < _SMALLEST_SIDE:
            none = np.empty((0, 64 if self.model == "t16" else 128), np.float32)
            return Features(none[:, :2], none, size_of(image), response=none[:, 0])
        with running(self._net) as device:
            [found] = self._net(torch.tensor(small, device=device).movedim(2, 0)[None] / 255)
            xy, descriptors, scores = (
                each.cpu().numpy()
                for each in (found.keypoints, found.descriptors, found.keypoint_scores)
            )
        features = Features(xy, descriptors, size_of(small), response=scores)
        if scores.max(initial=0) < self.threshold:  # kornia then lowers it, even on a blank image.
            features = features.take(np.empty(0, np.intp))
        return features.resized(size_of(image))
