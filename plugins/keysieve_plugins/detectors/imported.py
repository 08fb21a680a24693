"""Features that another program found: SuperPoint, DISK, ALIKED and the like."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from keysieve.api import (
    Array,
    Features,
    KeysieveError,
    Photo,
    Size,
    StoredArrays,
    StoredDetector,
    exif_orientation,
    image_size,
    option,
    to_upright,
)
from keysieve_plugins.detectors._names import Names
from keysieve_plugins.detectors._stores import KNOWN, Store, known_columns

_MARGIN = 0.02  # Of the longer side: refined positions may lie just outside the image.


@dataclass
class Imported(StoredDetector):
    """Reads features from hloc's HDF5, or from NPZ files."""

    name: ClassVar[str] = "imported"
    path: str | None = option(None, "An HDF5 or NPZ file, or a folder of one NPZ for each image.")
    pixels: str = option(
        "auto",
        "Whether positions are from before or after EXIF rotation. auto: as image_size shows; "
        "failing that, as hloc reads the image for HDF5, and upright for NPZ.",
        choices=("auto", "stored", "upright"),
    )
    metric: str = option(
        "auto",
        "How to compare descriptors. auto: as the file says; failing that, hamming for 64 bytes "
        "or fewer.",
        choices=("auto", "l2", "hamming"),
    )

    @property
    def _path(self) -> Path:
        if self.path is None:
            raise KeysieveError("detector=imported needs its features: add detector.path=FILE.")
        return Path(self.path).expanduser().absolute()

    @cached_property
    def _opened(self) -> tuple[Store, Names]:
        store = Store(self._path)
        return store, Names(store.names)

    def __getstate__(self) -> dict[str, object]:
        """Each process opens the file for itself."""
        return {name: value for name, value in vars(self).items() if name != "_opened"}

    def _name_of(self, photo: Photo) -> tuple[str, Path]:
        if photo.warp or photo.crop or not isinstance(photo.source, Path):
            raise KeysieveError(
                "stored features describe whole image files, and this is a warped, cropped or "
                "generated image. Use a dataset of real views, such as folder, vgg or hpatches, "
                "with dataset.crop_queries=false if it has that option, and a selector that "
                "doesn't learn from warps."
            )
        image_size(photo.source)  # An image that is missing is reported as such.
        return self._opened[1].find(photo.id, photo.source), photo.source

    def _frame(self, image: Path, stated: Size | None) -> tuple[Size, int]:
        """The size of the pixels that positions refer to, and the orientation still to apply."""
        upright, orientation = image_size(image), exif_orientation(image)
        stored = (upright[1], upright[0]) if orientation > 4 else upright
        if self.pixels != "auto":
            is_stored = self.pixels == "stored"
        elif stated and stored != upright:
            is_stored = _same_shape(stated, stored)
        else:
            is_stored = self._opened[0].is_hdf5 and exif_orientation(image, of_tiff=False) > 1
        return (stored, orientation) if is_stored else (upright, 1)

    def read(self, photo: Photo) -> Features:
        (name, image), store = self._name_of(photo), self._opened[0]
        try:
            arrays = known_columns(store.read(name, KNOWN))
            stated = _stated_size(arrays)
            size, orientation = self._frame(image, stated)
            features = _features(arrays, stated or size, self.metric, columnwise=store.is_hdf5)
            _check_frame(features, size)
            if not store.has_scores:
                features = replace(features, response=None)
        except (KeysieveError, ValueError) as error:
            raise KeysieveError(f"{name} in {self.path}: {error}") from error
        return to_upright(features.resized(size), orientation)

    def stored_arrays(self, photo: Photo, rows: Array) -> StoredArrays:
        (name, image), store = self._name_of(photo), self._opened[0]
        arrays, attributes = store.read(name), store.attributes(name)
        known = known_columns(arrays)
        count = known["keypoints"].shape[-2]
        if "uncertainty" in arrays and not arrays["uncertainty"].ndim:
            attributes.setdefault("keypoints", {})["uncertainty"] = arrays.pop("uncertainty")
        kept = {key: _kept(key, array, rows, count) for key, array in arrays.items()}
        more = {key: array for key, array in kept.items() if key not in KNOWN}
        if "scores" in known and not store.has_scores:
            more["scores"] = known["scores"].ravel()[rows]
        stated = _stated_size(known)
        size, orientation = self._frame(image, stated)
        is_hloc = (
            store.is_hdf5
            and {"keypoints", "descriptors"} <= arrays.keys()
            and arrays["descriptors"].shape[1:] == (count,)
            and arrays["descriptors"].dtype.kind == "f"
            and stated in (None, size)
            and orientation == exif_orientation(image, of_tiff=False)
        )
        return StoredArrays(more, attributes, kept if is_hloc else None)


def _kept(name: str, array: Array, rows: Array, count: int) -> Array:
    """`array` cut to `rows` along the axis that has one entry for each of `count` keypoints."""
    if count not in array.shape or name in ("image_size", "global_descriptor"):
        return array
    is_last = name == "descriptors" and array.shape[-1] == count
    return array.take(rows, axis=-1 if is_last else array.shape.index(count))


def _stated_size(arrays: dict[str, Array]) -> Size | None:
    if "image_size" not in arrays:
        return None
    sides = arrays["image_size"].ravel().astype(float)
    if len(sides) != 2 or not (np.isfinite(sides) & (sides >= 1)).all():
        raise KeysieveError(f"image_size must be a width and a height, not {sides}")
    return int(sides[0]), int(sides[1])


def _same_shape(first: Size, second: Size) -> bool:
    """Whether one could be a resized copy of the other, but for rounding."""
    return abs(first[0] * second[1] - first[1] * second[0]) <= max(*first, *second)


def _features(arrays: dict[str, Array], size: Size, metric: str, *, columnwise: bool) -> Features:
    """`columnwise` settles whether square descriptors are (D, N), as hloc's are."""
    if missing := {"keypoints", "descriptors"} - set(arrays):
        raise KeysieveError(f"it has no {' or '.join(sorted(missing))}")
    # PyTorch models leave a batch of one in front.
    xy, descriptors = (
        array[0] if array.ndim == 3 and len(array) == 1 else array
        for array in (arrays["keypoints"], arrays["descriptors"])
    )
    if xy.ndim != 2 or xy.shape[1] < 2 or descriptors.ndim != 2 or len(xy) not in descriptors.shape:
        raise KeysieveError(
            f"expected keypoints (N, 2) and descriptors (N, D) or (D, N), not {xy.shape} and "
            f"{descriptors.shape}"
        )
    if descriptors.shape[1] == len(xy) and (columnwise or len(descriptors) != len(xy)):
        descriptors = descriptors.T
    if descriptors.dtype == bool:
        descriptors, metric = np.packbits(descriptors, axis=1), "hamming"
    if metric == "auto":
        is_binary = descriptors.dtype == np.uint8 and descriptors.shape[1] <= 64
        metric = str(arrays.get("metric", "hamming" if is_binary else "l2"))
    columns = {
        name: arrays[name].ravel().astype(np.float32)
        for name in ("scores", "sizes", "scales", "angles", "oris")
        if name in arrays
    }
    sizes = columns.get("sizes", 2 * columns["scales"] if "scales" in columns else None)
    angles = columns.get("angles", columns["oris"] % 360 if "oris" in columns else None)
    record = {"xy": xy[:, :2], "descriptors": descriptors, "image_size": size, "metric": metric}
    optional = {"size": sizes, "angle": angles, "response": columns.get("scores")}
    return Features.from_record(record | optional).checked()


def _check_frame(features: Features, size: Size) -> None:
    """Refuse features that can't be of this image, rather than score them."""
    advice = "Check that they are of this image, and the option detector.pixels."
    if not _same_shape(features.image_size, size):
        raise KeysieveError(f"its image_size is {features.image_size}, not {size}. {advice}")
    margin = 1 + _MARGIN * max(features.image_size)
    if ((features.xy < -margin) | (features.xy > np.add(features.image_size, margin))).any():
        raise KeysieveError(f"its keypoints lie outside {features.image_size} pixels. {advice}")
    if len(features) > 10 and np.abs(features.xy).max() <= 1 and max(size) > 8:
        raise KeysieveError("its keypoints are normalised. Store them in pixels.")
