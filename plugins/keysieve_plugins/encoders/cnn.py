"""Global descriptors from a pretrained network: fully connected, bilinear or GeM features."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from keysieve.api import (
    Array,
    Box,
    Collection,
    Context,
    Features,
    KeysieveError,
    Needs,
    Photo,
    Record,
    VectorEncoder,
    option,
)
from keysieve_plugins.encoders._aggregation import principal_axes, signed_power, unit
from keysieve_plugins.encoders._backbone import Backbone
from keysieve_plugins.encoders._networks import network

_PHOTOS_TO_FIT = 500
_CELLS_TO_FIT = 25_000


@dataclass
class Cnn(VectorEncoder):
    """One vector an image from any timm backbone. Needs the extra `cnn`."""

    name: ClassVar[str] = "cnn"

    backbone: str = option("vit_small_patch14_dinov2.lvd142m", "Name of a timm model")
    weights: str | None = option(None, "A weights file, in place of the published download")
    size: int = option(336, "Pixels on the input's longer side", minimum=96, maximum=2048)
    features: str = option(
        "gem",
        "The last hidden layer, or a pooling of the last feature map",
        choices=("fc", "bilinear", "gem"),
    )
    pool: str = option(
        "image", "Pool the whole map, or only at the kept keypoints", choices=("image", "keypoints")
    )
    exponent: float = option(3.0, "GeM's p; 1 is the plain mean", minimum=1, maximum=20)
    channels: int = option(128, "Principal components that bilinear pooling pairs up", minimum=1)

    def __post_init__(self) -> None:
        if (self.features, self.pool) == ("fc", "keypoints"):
            raise ValueError("features=fc has no positions to pool at; use gem or bilinear")

    @property
    def _model(self) -> Backbone:
        return Backbone(self.backbone, self.weights, self.size, head=self.features == "fc")

    def needs(self) -> Needs:
        return Needs(models=(self._model,))

    def uses_keypoints(self) -> bool:
        return self.pool == "keypoints"

    def check(self, sample: Features) -> None:
        network(self.backbone, self.weights)

    def fit(self, collection: Collection) -> Record:
        if self.features != "bilinear":
            return {}
        if not (photos := collection.photos[:_PHOTOS_TO_FIT]):
            raise KeysieveError("bilinear features need database images to learn from")

        def some_cells(photo: Photo) -> Array:
            context = collection.context(photo)
            cells = np.concatenate(context.output(self._model))
            return context.rng.permutation(cells)[: _CELLS_TO_FIT // len(photos)]

        cells = np.concatenate(list(collection.map(some_cells, photos)), dtype=np.float32)
        mean, axes = principal_axes(cells, self.channels)
        return {"mean": mean, "axes": axes}

    def vector(self, features: Features, context: Context) -> Array:
        output = context.output(self._model).astype(np.float32)
        if self.features == "fc":
            return unit(output)
        counts = np.ones(output.shape[:2], np.float32)
        if self.pool == "keypoints":
            counts = keypoints_per_cell(features, context.box, *output.shape[:2])
        cells, counts = output[counts > 0], counts[counts > 0]
        if self.features == "gem":
            return gem(cells, counts, self.exponent)
        return bilinear((cells - context.state["mean"]) @ context.state["axes"], counts)


def keypoints_per_cell(features: Features, box: Box | None, rows: int, columns: int) -> Array:
    """Counts (rows, columns) of the keypoints on a grid over the image, or over `box` in it."""
    start, end = np.zeros(2), np.array(features.image_size)
    if box is not None:
        start, end = np.maximum(start, box[:2]), np.minimum(end, box[2:])
    grid = np.array([columns, rows])
    cells = (features.xy + 0.5 - start) / np.maximum(end - start, 1) * grid
    x, y = np.clip(cells, 0, grid - 1).astype(np.intp).T
    counts = np.bincount(y * columns + x, minlength=rows * columns)
    return counts.reshape(rows, columns).astype(np.float32)


def gem(cells: Array, counts: Array, exponent: float) -> Array:
    """The generalised mean (Radenović et al., 2018) of `cells` (N, C), at unit length.

    Each cell is taken `counts` times. Powers keep their sign, as transformers' features have one.
    """
    return unit(signed_power(counts @ signed_power(cells, exponent), 1 / exponent))


def bilinear(cells: Array, counts: Array) -> Array:
    """The summed outer products (Lin et al., 2015) of `cells` (N, C): C (C + 1) / 2 values."""
    products = (cells.T * counts) @ cells
    return unit(signed_power(products[np.tri(len(products), dtype=bool)], 0.5))
