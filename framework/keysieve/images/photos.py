"""A reference to an image, which is decoded only when its pixels are asked for."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from pathlib import Path

import cv2

from keysieve.core.arrays import Array
from keysieve.core.digests import Keyed, digest, file_digest
from keysieve.core.errors import ImageError
from keysieve.core.geometry import Box, Size, size_of
from keysieve.images.reading import find_images, image_size, read_image
from keysieve.images.warps import Warp


class Rendering(ABC):
    """A synthetic image that is drawn only when its pixels are asked for. It must pickle."""

    @abstractmethod
    def parts(self) -> Sequence[object]:
        """Numbers, text and arrays that determine the pixels, a digest of the code included."""

    @abstractmethod
    def render(self) -> Array:
        """The pixels as uint8, grey or RGB."""


@dataclass(frozen=True, eq=False)
class Photo(Keyed):
    """An image file, a uint8 array (grey or RGB) or a rendering; perhaps warped, then cropped.

    Attributes:
        id: The name shown in results; for a file, its path relative to the dataset's root.
        crop: Left, top, right and bottom in whole pixels, the last two exclusive.
    """

    id: str
    source: Path | Array | Rendering = field(repr=False)
    warp: Warp | None = None
    crop: tuple[int, int, int, int] | None = None

    @cached_property
    def source_key(self) -> str:
        """A digest of the original's content, shared by all its warps and crops."""
        if not isinstance(self.source, Path):
            return digest(
                self.source.parts() if isinstance(self.source, Rendering) else self.source
            )
        try:
            return file_digest(self.source)
        except OSError as error:
            raise ImageError(f"{self.source}: {error.strerror}") from error

    @cached_property
    def key(self) -> str:
        """A digest of everything that determines the pixels."""
        if self.warp is None and self.crop is None:
            return self.source_key
        return digest(self.source_key, self.warp and astuple(self.warp), self.crop)

    def is_unchanged(self) -> bool:
        """Whether its file, if it has one, still holds what `key` stands for."""
        with suppress(OSError, ImageError):
            return not isinstance(self.source, Path) or file_digest(self.source) == self.source_key
        return False

    def size(self) -> Size:
        """Width and height. A plain file's come from its header."""
        is_plain = self.warp is None and self.crop is None
        if is_plain and isinstance(self.source, Path):
            return image_size(self.source)
        return size_of(self.load())

    def load(self, *, color: bool = False) -> Array:
        """The pixels as uint8: (H, W) grey, or (H, W, 3) RGB with `color`."""
        if isinstance(self.source, Path):
            image = read_image(self.source, color=color)
        else:
            image = self.source.render() if isinstance(self.source, Rendering) else self.source
        if (image.ndim == 3) != color:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if color else cv2.COLOR_RGB2GRAY)
        if self.warp is not None:
            image = self.warp.apply(image)
        if self.crop is not None:
            left, top, right, bottom = self.crop
            image = image[top:bottom, left:right]
        return image

    def cropped(self, box: Box | None) -> "Photo":
        """This image cut to `box`, rounded to whole pixels as the Revisited protocol does."""
        if box is None:
            return self
        left, top = max(0, round(box[0])), max(0, round(box[1]))
        right, bottom = max(left + 1, round(box[2])), max(top + 1, round(box[3]))
        return replace(self, crop=(left, top, right, bottom))


@dataclass(frozen=True, eq=False)
class View:
    """A photograph's keypoints, or only those inside `box`, which is in its original pixels."""

    photo: Photo
    box: Box | None = None


def photos_in(folder: Path) -> list[Photo]:
    """Every image below `folder`, named by its relative path."""
    return [Photo(path.relative_to(folder).as_posix(), path) for path in find_images(folder)]
