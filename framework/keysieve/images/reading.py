"""Finding and reading image files. What can't be read whole is an error that says why."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from keysieve.core.arrays import Array
from keysieve.core.errors import ImageError
from keysieve.core.geometry import Size
from keysieve.core.listing import find_files, is_signed

_COMMON = {
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".ppm", ".pgm", ".pbm", ".pnm", ".bmp", ".gif",
    ".tif", ".tiff", ".webp",
}  # fmt: skip
_PHONES = {".heic", ".heif", ".hif", ".avif"}
UNSUPPORTED = {".jxl", ".jp2", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2"}
"""Photographs that must be converted first. They are listed, so that none is passed over."""

_IMAGES = _COMMON | _PHONES | UNSUPPORTED

_CONVERT = "Convert it to JPEG, for example with ImageMagick: magick mogrify -format jpg FILES"


def read_image(path: Path, *, color: bool = False) -> Array:
    """An upright uint8 image: (H, W) grey, or (H, W, 3) RGB with `color`."""
    from keysieve.images import decoding

    with _opened(path) as file:
        return decoding.decode(file, color=color)


def image_size(path: Path) -> Size:
    """Width and height of the upright image, from its header."""
    from keysieve.images import decoding

    with _opened(path) as file:
        return decoding.read_header(file).size


def exif_orientation(path: Path, *, of_tiff: bool = True) -> int:
    """The EXIF orientation, from 1 to 8, that reading this image undoes.

    Args:
        of_tiff: False gives 1 for a TIFF. OpenCV, and so hloc, turns those upright even when it
            is told to ignore the tag.
    """
    from keysieve.images import decoding

    with _opened(path) as file:
        header = decoding.read_header(file)
    return 1 if header.is_tiff and not of_tiff else header.orientation


def is_image(path: Path) -> bool:
    """Whether a file is named as an image."""
    return path.suffix.lower() in _IMAGES


def find_images(folder: Path) -> list[Path]:
    """Every image file below `folder`, sorted, but for the pictures that keysieve drew.

    A phone's or a camera's original is left out where a converted image of the same name lies
    beside it.
    """
    images = [path for path in find_files(folder) if is_image(path) and not is_signed(path)]
    converted = {path.with_suffix("") for path in images if path.suffix.lower() in _COMMON}
    return [p for p in images if p.suffix.lower() in _COMMON or p.with_suffix("") not in converted]


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for decoding, and turn every failure into an `ImageError`."""
    from PIL import UnidentifiedImageError

    from keysieve.images.decoding import MAX_PIXELS, TooLargeError

    try:
        file = path.open("rb")
    except OSError as error:
        raise ImageError(f"{path}: {error.strerror}") from error
    with file:
        if path.suffix.lower() in UNSUPPORTED:
            raise ImageError(f"{path}: {path.suffix[1:].upper()} files can't be read. {_CONVERT}")
        try:
            yield file
        except TooLargeError as error:
            raise ImageError(
                f"{path}: it has {error}, past the limit of {MAX_PIXELS // 10**6} megapixels. "
                "Shrink it or cut it into parts."
            ) from None
        except MemoryError:
            raise ImageError(f"{path}: there is not enough memory to decode it.") from None
        except UnidentifiedImageError:
            file.seek(0)
            raise ImageError(f"{path}: {_what_it_is(file.read(512))}") from None
        except Exception as error:  # Decoders raise nearly any type on a damaged file.
            raise ImageError(
                f"{path}: the image is truncated or corrupt ({error}). Get a whole copy."
            ) from error


def _what_it_is(start: bytes) -> str:
    """Explain a file that no decoder takes, from its first bytes."""
    if not start:
        return "the file is empty. Replace it with a whole copy."
    if b"<html" in start.lower() or b"<!doctype html" in start.lower():
        return "it is an HTML page, not an image; its download probably failed. Fetch it again."
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, not an image. Run `git lfs pull`."
    if start[4:8] == b"ftyp" and b"avif" not in start[:40] and not find_spec("pillow_heif"):
        return (
            'it is HEIC, which needs an extra: run `pip install ".[heic]"` in a clone of keysieve.'
        )
    return "it is not an image in a known format, or is truncated. Replace or convert it."
