"""The keypoints and descriptors of one image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import cv2
import numpy as np

from keysieve.core.arrays import Array, Record, numbers
from keysieve.core.errors import KeysieveError
from keysieve.core.geometry import Size, rescale_points

Distance: TypeAlias = Literal["l2", "hamming"]

OPTIONAL_COLUMNS = ("size", "angle", "response")
MAX_KEYPOINTS = 500_000


@dataclass(frozen=True, eq=False)
class Features:
    """One row per keypoint. Zero rows is normal.

    Attributes:
        xy: (N, 2) float32 positions; the centre of the top-left pixel is (0, 0).
        descriptors: (N, D) uint8 or float32. Binary descriptors hold eight bits a byte.
        image_size: Width and height of the image that the positions refer to.
        metric: How descriptors are compared, "l2" or "hamming".
        size: (N,) float32 diameters in pixels, if the detector gives them.
        angle: (N,) float32 degrees, clockwise on the screen, if the detector gives them.
        response: (N,) float32 strengths, higher is stronger, if the detector gives them.
    """

    xy: Array
    descriptors: Array
    image_size: Size
    metric: Distance = "l2"
    size: Array | None = None
    angle: Array | None = None
    response: Array | None = None

    def __len__(self) -> int:
        return len(self.xy)

    def columns(self) -> dict[str, Array]:
        """The per-keypoint arrays that are present, by name."""
        names = ("xy", "descriptors", *OPTIONAL_COLUMNS)
        return {name: column for name in names if (column := getattr(self, name)) is not None}

    def column(self, name: str) -> Array:
        """An optional column, or an error that says it is absent."""
        column: Array | None = getattr(self, name)
        if column is None:
            raise KeysieveError(f"these features have no keypoint {name}, and it is needed")
        return column

    def take(self, rows: Array) -> Self:
        """The keypoints at the integer indices `rows`, in that order."""
        taken: dict[str, Any] = {k: v.take(rows, axis=0) for k, v in self.columns().items()}
        return type(self)(image_size=self.image_size, metric=self.metric, **taken)

    def strongest_first(self, rows: Array | None = None) -> Array:
        """Order `rows` (default: all) by falling response, or leave them if there is none."""
        rows = np.arange(len(self)) if rows is None else rows
        if self.response is None:
            return rows
        return rows[np.argsort(-self.response[rows], kind="stable")]

    def resized(self, image_size: Size) -> Self:
        """The same keypoints in the coordinates of a resized image."""
        if image_size == self.image_size:
            return self
        scale = np.float32(max(image_size) / max(self.image_size))
        return replace(
            self,
            xy=rescale_points(self.xy, self.image_size, image_size),
            size=None if self.size is None else self.size * scale,
            image_size=image_size,
        )

    @property
    def bytes_per_point(self) -> int:
        """Uncompressed bytes of one keypoint's descriptor and geometry."""
        return sum(c.itemsize * (c.shape[1] if c.ndim > 1 else 1) for c in self.columns().values())

    def checked(self) -> Self:
        """These features in their compact types, or an error that says what is wrong."""
        columns: dict[str, Any] = {}
        for name, column in self.columns().items():
            dimensions = 1 if name in OPTIONAL_COLUMNS else 2
            column = numbers(column, "biuf", dimensions, f"a {dimensions}-D array as {name}")
            is_bytes = name == "descriptors" and column.dtype == np.uint8
            columns[name] = np.ascontiguousarray(column, np.uint8 if is_bytes else np.float32)
            if not is_bytes and not np.isfinite(columns[name]).all():
                raise KeysieveError(f"NaN or infinite values in {name}")
        if lacking := {"xy", "descriptors"} - columns.keys():
            raise KeysieveError(f"{lacking.pop()} must be an array, even with no keypoints")
        shapes = {name: column.shape for name, column in columns.items()}
        count = len(self)
        expected = {"xy": (count, 2), "descriptors": (count, *shapes["descriptors"][-1:])}
        if any(shape != expected.get(name, (count,)) for name, shape in shapes.items()):
            raise KeysieveError(f"expected xy (N, 2), descriptors (N, D), others (N,): {shapes}")
        if count > MAX_KEYPOINTS:
            raise KeysieveError(
                f"{count:,} keypoints, above the limit of {MAX_KEYPOINTS:,} per image; "
                "lower max_size or raise the detector's threshold"
            )
        if self.metric not in ("l2", "hamming"):
            raise KeysieveError(f"the metric must be 'l2' or 'hamming', not {self.metric!r}")
        if self.metric == "hamming" and columns["descriptors"].dtype != np.uint8:
            raise KeysieveError("binary descriptors must be uint8, eight bits a byte")
        width, height = self.image_size
        return replace(self, image_size=(int(width), int(height)), **columns)

    def to_record(self) -> dict[str, Any]:
        """These features as named arrays and JSON values."""
        return {**self.columns(), "image_size": list(self.image_size), "metric": self.metric}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """The inverse of `to_record`."""
        width, height = record["image_size"]
        optional = (record.get(name) for name in OPTIONAL_COLUMNS)
        return cls(
            record["xy"], record["descriptors"], (width, height), record["metric"], *optional
        )

    @classmethod
    def from_cv2(
        cls,
        keypoints: Sequence[cv2.KeyPoint],
        descriptors: Array | None,
        image_size: Size,
        *,
        metric: Distance = "l2",
    ) -> Self:
        """Convert what `detectAndCompute` returns; `image_size` is (width, height)."""
        table = np.array([(*k.pt, k.size, k.angle, k.response) for k in keypoints], np.float32)
        table = table.reshape(-1, 5)
        if descriptors is None:
            descriptors = np.empty((len(table), 0), np.uint8)
        return cls(table[:, :2], descriptors, image_size, metric, *table[:, 2:].T).checked()

    def to_cv2(self) -> tuple[list[cv2.KeyPoint], Array]:
        """Keypoints and descriptors as OpenCV's matchers and drawing functions take them."""
        table = np.tile(np.array([0, 0, 1, -1, 0], np.float32), (len(self), 1))
        table[:, :2] = self.xy
        for position, name in enumerate(OPTIONAL_COLUMNS, start=2):
            if (column := getattr(self, name)) is not None:
                table[:, position] = column
        dtype = np.uint8 if self.metric == "hamming" else np.float32
        return [cv2.KeyPoint(*row) for row in table.tolist()], self.descriptors.astype(dtype)
