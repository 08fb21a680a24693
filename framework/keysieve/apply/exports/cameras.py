"""What a user knows of the cameras of a COLMAP export."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from keysieve.apply.exports.matches import VerifiedPair
from keysieve.compute.colmap import quiet_pycolmap
from keysieve.core.arrays import Array
from keysieve.core.cameras import Camera
from keysieve.core.errors import ImageError, KeysieveError, suggestion
from keysieve.core.features import Features
from keysieve.core.geometry import Size
from keysieve.images.reading import exif_orientation, image_size


@dataclass(frozen=True)
class CameraOptions:
    """COLMAP's camera model, any known parameters, and whether all images share one camera."""

    model: str
    params: tuple[float, ...]
    is_shared: bool

    @classmethod
    def parse(cls, model: str | None, params: str | None, *, is_shared: bool) -> Self:
        """From the command's options. Known parameters are those of one shared camera."""
        name = (model or "SIMPLE_RADIAL").upper()
        with quiet_pycolmap() as pycolmap:
            known = [each for each in pycolmap.CameraModelId.__members__ if each != "INVALID"]
            if name not in known:
                raise KeysieveError(f"--camera-model {model} is unknown. {suggestion(name, known)}")
            blank = pycolmap.Camera.create_from_model_name(1, name, 1, 1, 1)
        if params is None:
            return cls(name, (), is_shared)
        if model is None:  # Four numbers fit both PINHOLE and SIMPLE_RADIAL.
            raise KeysieveError("--camera-params needs --camera-model, such as PINHOLE.")
        with suppress(ValueError):
            values = tuple(map(float, re.split(r"[\s,;]+", params.strip())))
            if len(values) == len(blank.params) and np.isfinite(values).all() and values[0] > 0:
                return cls(name, values, True)
        raise KeysieveError(f"--camera-params: {name} takes the numbers {blank.params_info}.")

    def check(self, paths: Sequence[Path]) -> None:
        """Refuse images that can't all have come from a shared camera."""
        first: dict[Size, Path] = {}
        for path in paths if self.is_shared else ():
            with suppress(ImageError):  # Those are all listed later.
                width, height = image_size(path)
                first.setdefault(
                    (height, width) if exif_orientation(path) > 4 else (width, height), path
                )
        if len(first) > 1:
            sizes = [f"{path} is {w} x {h}" for (w, h), path in first.items()]
            raise KeysieveError(f"One camera can't have two sizes: {sizes[0]}, and {sizes[1]}.")

    def frame(self, stored: Features) -> tuple[Array, Size]:
        """Where matches are verified: COLMAP's pixels, undistorted and centred if that is known."""
        camera = Camera(self.model, stored.image_size, self.params)
        xy = camera.rays(stored.xy) * self.params[0] if self.params else camera.pixels(stored.xy)
        return xy, stored.image_size

    def geometry(
        self, pycolmap: Any, pair: VerifiedPair, frames: Sequence[tuple[Array, Size]]
    ) -> Any:
        """COLMAP's two-view geometry of a pair: with known intrinsics, its essential matrix."""
        kinds, rows = pycolmap.TwoViewGeometryConfiguration, pair.indices.astype(np.uint32)
        if not self.params:
            return pycolmap.TwoViewGeometry(
                config=kinds.UNCALIBRATED, F=pair.fundamental, inlier_matches=rows
            )
        ends = frames[pair.first][0][rows[:, 0]], frames[pair.second][0][rows[:, 1]]
        lens = np.diag([self.params[0], self.params[0], 1])
        essential = cv2.findEssentialMat(*ends, lens, cv2.LMEDS)[0]
        essential = lens @ pair.fundamental @ lens if essential is None else essential[:3]
        return pycolmap.TwoViewGeometry(config=kinds.CALIBRATED, E=essential, inlier_matches=rows)
