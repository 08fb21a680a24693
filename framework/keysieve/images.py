"""Reading image files."""

from pathlib import Path

import cv2
import numpy as np

from keysieve.arrays import Array
from keysieve.errors import ImageError
from keysieve.geometry import Size, size_of

EXTENSIONS = {".jpg", ".jpeg", ".png", ".ppm", ".pgm", ".bmp", ".tif", ".tiff", ".webp"}


def read_image(path: Path, *, color: bool = False) -> Array:
    """An upright uint8 image: (H, W) grey, or (H, W, 3) RGB with `color`."""
    flags = cv2.IMREAD_COLOR_RGB if color else cv2.IMREAD_GRAYSCALE
    image = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if image is None:
        raise ImageError(f"{path}: not a readable image")
    return image


def image_size(path: Path) -> Size:
    """Width and height of the upright image."""
    return size_of(read_image(path))


def find_images(folder: Path) -> list[Path]:
    """Every image file below `folder`, sorted."""
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in EXTENSIONS)


def find_files(folder: Path) -> list[Path]:
    """Every file below `folder`, sorted."""
    return sorted(path for path in folder.rglob("*") if path.is_file())
