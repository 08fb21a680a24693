"""Turning an image file into upright 8-bit pixels.

Pillow decodes, because it reads a header before allocating, reports truncation, and prints nothing.
It keeps only the high byte of 16-bit colour, so OpenCV decodes that, and tifffile the TIFFs.
"""

import warnings
from importlib.util import find_spec
from io import BytesIO
from typing import IO, Any, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile

from keysieve.core.arrays import Array
from keysieve.core.geometry import Size
from keysieve.images import tiffs
from keysieve.images.depths import opacity, to_8_bits

FORMATS = ["JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP", "AVIF"]
MAX_PIXELS = 250_000_000

# Pillow's own limit lies below a 200-megapixel phone's, and its warnings are about metadata.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")
if find_spec("pillow_heif"):
    from pillow_heif import register_heif_opener

    register_heif_opener()
    FORMATS.append("HEIF")

_END_OF_JPEG = b"\xff\xd9"


class TooLargeError(Exception):
    """The header states more than `MAX_PIXELS`."""


class Header(NamedTuple):
    """The upright image's size, and the EXIF orientation, from 1 to 8, that `decode` undoes."""

    size: Size
    orientation: int
    is_tiff: bool


def read_header(file: IO[bytes]) -> Header:
    """What is known without decoding."""
    if is_tiff := tiffs.is_tiff(file):
        (width, height), orientation = tiffs.stored_size_and_orientation(file)
        _check_size(width, height)
    else:
        image = _open(file)
        (width, height), orientation = image.size, _orientation(image)
    return Header((height, width) if orientation > 4 else (width, height), orientation, is_tiff)


def decode(file: IO[bytes], *, color: bool) -> Array:
    """(H, W) grey or (H, W, 3) RGB. A damaged file raises whatever its decoder raises."""
    pixels, orientation = _decode_tiff(file) if tiffs.is_tiff(file) else _decode(file, color)
    if pixels.ndim == 3 and pixels.shape[2] == 4:
        pixels = _on_white(pixels)
    pixels = to_8_bits(pixels)
    if (pixels.ndim == 3) != color:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if color else cv2.COLOR_RGB2GRAY)
    return _turn_upright(pixels, orientation)


def _decode_tiff(file: IO[bytes]) -> tuple[Array, int]:
    orientation = read_header(file).orientation
    if (pixels := tiffs.grey_or_rgb(file)) is not None:
        return pixels, orientation
    return _pixels(_open(file)), 1  # Pillow knows the other colour spaces, and turns TIFFs itself.


def _decode(file: IO[bytes], color: bool) -> tuple[Array, int]:
    image = _open(file)
    orientation = _orientation(image)
    if image.format == "PNG":
        _open(file).verify()  # Decoding alone ignores the checksums.
    if image.format in ("JPEG", "MPO"):
        return _decode_jpeg(image, file, color), orientation
    if _has_deep_colour(image):
        return _decode_with_opencv(_content(file)), orientation
    return _pixels(image), orientation


def _open(file: IO[bytes]) -> ImageFile.ImageFile:
    try:
        image = Image.open(file, formats=FORMATS)
    except Image.DecompressionBombError:
        raise TooLargeError(f"over {2 * MAX_PIXELS // 10**6} megapixels") from None
    _check_size(*image.size)
    return image


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise TooLargeError(f"{width} x {height} pixels")


def _content(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()


def _orientation(image: Image.Image) -> int:
    if "exif" not in image.info:
        return 1
    exif = Image.Exif()
    try:
        exif.load(image.info["exif"])
        orientation = exif.get(ExifTags.Base.Orientation, 1)
    except Exception:  # Damaged metadata leaves the picture whole, and viewers show it as stored.
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


def _turn_upright(pixels: Array, orientation: int) -> Array:
    if orientation > 4:
        pixels = cv2.transpose(pixels)
    flip = (None, 1, -1, 0)[(orientation - 1) % 4]
    return pixels if flip is None else cv2.flip(pixels, flip)


def _decode_jpeg(image: ImageFile.ImageFile, file: IO[bytes], color: bool) -> Array:
    """libjpeg fills what a file lacks with grey, so the end of its data is checked here."""
    header_end, data = file.tell(), _content(file)
    end = data.find(_END_OF_JPEG, header_end)
    if end < 0:
        raise OSError("the JPEG has no end marker")
    if not color:
        image.draft("L", None)  # The stored luminance, as cv2.imread gives, and much faster.
    image.decodermaxblock = len(data)
    pixels = _pixels(image)
    if (pixels[-1, -1] == 128).all():
        # Either grey by chance, or cut short and then closed. Only a decoder that ran out of data
        # makes another picture when more is put before the end marker.
        longer = _open(BytesIO(data[:end] + b"\x5a\xa5\x3c" * 64 + _END_OF_JPEG))
        longer.draft(image.mode, None)
        if not np.array_equal(pixels, _pixels(longer)):
            raise OSError("its data ends before its last row")
    return pixels


def _has_deep_colour(image: ImageFile.ImageFile) -> bool:
    layout: Any = image.tile[0][3] if image.tile else ""
    if image.format == "PPM":
        return isinstance(layout, tuple) and isinstance(layout[-1], int) and layout[-1] > 255
    return image.format == "PNG" and layout in ("RGB;16B", "RGBA;16B", "LA;16B")


def _decode_with_opencv(data: bytes) -> Array:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise OSError("its pixels can't be decoded")
    if pixels.ndim == 2:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA if pixels.shape[2] == 4 else cv2.COLOR_BGR2RGB)


def _pixels(image: Image.Image) -> Array:
    """Grey of any depth, 8-bit RGB, or 8-bit RGBA."""
    if image.mode[0] in "IF":
        return np.array(image)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return np.array(image if image.mode == mode else image.convert(mode))


def _on_white(pixels: Array) -> Array:
    """Show RGBA as a viewer does: colours hidden by transparency must give no keypoints."""
    colour = to_8_bits(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB))
    alpha = cv2.merge([opacity(pixels[..., 3])] * 3)
    return cv2.bitwise_not(cv2.multiply(cv2.bitwise_not(colour), alpha, scale=1 / 255))
