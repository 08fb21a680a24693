"""Finding and reading image files. What can't be read whole is an error that says why."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from keysieve.arrays import Array
from keysieve.errors import ImageError
from keysieve.geometry import Size
from keysieve.listing import find_files

EXTENSIONS = {
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".ppm", ".pgm", ".pbm", ".pnm", ".bmp", ".gif",
    ".tif", ".tiff", ".webp",
}  # fmt: skip
UNSUPPORTED = {
    ".heic", ".heif", ".avif", ".jxl", ".jp2", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf",
    ".raf", ".rw2",
}  # fmt: skip
"""Photographs that must be converted first. They are listed, so that none is passed over."""

_CONVERT = "Convert it to JPEG, for example with ImageMagick: magick mogrify -format jpg FILES"


def read_image(path: Path, *, color: bool = False) -> Array:
    """An upright uint8 image: (H, W) grey, or (H, W, 3) RGB with `color`."""
    from keysieve import decoding

    with _opened(path) as file:
        return decoding.decode(file, color=color)


def image_size(path: Path) -> Size:
    """Width and height of the upright image, from its header."""
    from keysieve import decoding

    with _opened(path) as file:
        return decoding.upright_size(file)


def find_images(folder: Path) -> list[Path]:
    """Every image file below `folder`, sorted.

    A HEIC or raw file is left out only where a readable image of the same name lies beside it.
    """
    files = [(path, path.suffix.lower()) for path in find_files(folder)]
    readable = {str(path)[: -len(suffix)] for path, suffix in files if suffix in EXTENSIONS}
    return [
        path
        for path, suffix in files
        if suffix in EXTENSIONS
        or (suffix in UNSUPPORTED and str(path.with_suffix("")) not in readable)
    ]


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for decoding, and turn every failure into an `ImageError`."""
    from PIL import UnidentifiedImageError

    from keysieve.decoding import MAX_PIXELS, TooLargeError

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
    if start[4:8] == b"ftyp":
        return f"it is HEIC, AVIF or a video under another name. {_CONVERT}"
    return "it is not an image in a known format, or is truncated. Replace or convert it."
