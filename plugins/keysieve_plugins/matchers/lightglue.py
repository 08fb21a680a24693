"""Lindenberger, Sarlin and Pollefeys, "LightGlue: Local feature matching at light speed", 2023."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from keysieve.api import (
    Array,
    Detector,
    Features,
    KeysieveError,
    Matcher,
    Matches,
    option,
    transformed,
)
from keysieve_plugins._learned import loaded, network_inputs, running, weights_file

PUBLISHED = "https://github.com/cvg/LightGlue/releases/download/v0.1_arxiv/{}_lightglue.pth"
_LENGTHS = {"aliked": 128, "sift": 128, "disk": 128, "superpoint": 256}


@dataclass
class LightGlue(Matcher):
    """A transformer that matches ALIKED or SIFT features. It needs the extra `learned`."""

    name: ClassVar[str] = "lightglue"
    features: str = option(
        "auto",
        "What its weights were trained for. auto: the run's detector.",
        choices=("auto", *_LENGTHS),
    )
    weights: str | None = option(None, "The file for those. Unset: download the published one.")
    threshold: float = option(0.1, "Least confidence of a match.", minimum=0, maximum=1)

    def for_detector(self, detector: Detector) -> Self:
        if self.features != "auto":
            return self
        if not (detector.is_sift or detector.name in _LENGTHS):
            raise KeysieveError(
                f"matcher=lightglue has weights for {', '.join(_LENGTHS)}, and not for detector="
                f"{detector.name}. If these features are one of those, say so in matcher.features."
            )
        return replace(self, features="sift" if detector.is_sift else detector.name)

    def _file(self) -> Path:
        return weights_file(self.weights, PUBLISHED.format(self.features), "matcher=lightglue")

    def inputs(self) -> Sequence[str]:
        return network_inputs(self._file())

    def setup(self, device: str) -> None:
        file = self._file()
        from kornia import feature

        shape = {"input_dim": _LENGTHS[self.features], "add_scale_ori": self.features == "sift"}
        net = feature.LightGlue(None, filter_threshold=self.threshold, **shape)
        self._net = loaded(net, file, device, _kornia_name)

    def match(self, reference: Features, target: Features, rng: np.random.Generator) -> Matches:
        import torch

        if not len(reference) or not len(target):
            return Matches(np.empty((0, 2), np.intp), np.empty(0))
        images = {"image0": self._arrays(reference), "image1": self._arrays(target)}
        with running(self._net) as device:

            def batch(array: Array) -> Any:
                return torch.tensor(array, dtype=torch.float32, device=device)[None]

            found = self._net({n: {k: batch(v) for k, v in i.items()} for n, i in images.items()})
            return Matches(found["matches"][0].cpu().numpy(), found["scores"][0].cpu().numpy())

    def _arrays(self, features: Features) -> dict[str, Array]:
        """As LightGlue's own extractors give them: RootSIFT, with OpenCV's sizes and radians."""
        descriptors, length = features.descriptors, _LENGTHS[self.features]
        if descriptors.shape[1] != length or features.metric != "l2":
            raise KeysieveError(
                f"its weights for {self.features} take descriptors of {length} numbers, and these "
                f"have {descriptors.shape[1]} ({features.metric})"
            )
        arrays = {"image_size": np.array(features.image_size)}
        arrays["keypoints"] = features.xy.clip(0, features.image_size)
        if self.features == "sift":
            arrays["scales"] = features.column("size")
            arrays["oris"] = np.radians(features.column("angle"))
            if descriptors.max() > 1:  # Else they are RootSIFT already, as in hloc's files.
                descriptors = transformed(descriptors.astype(np.float32), "l2", "root")
        return arrays | {"descriptors": descriptors}


def _kornia_name(name: str) -> str:
    """The published files number their layers in an older way."""
    return re.sub(r"^(self_attn|cross_attn)\.(\d+)", r"transformers.\2.\1", name)
