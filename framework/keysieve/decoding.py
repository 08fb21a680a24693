"""Turning an image file into upright 8-bit pixels.

Pillow decodes, because it reads a header before allocating, reports truncation, and prints nothing.
It keeps only the high byte of 16-bit colour, so OpenCV decodes that.
"""

import warnings
from io import BytesIO
from typing import IO, Any

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin

from keysieve.arrays import Array
from keysieve.geometry import Size

FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP")
MAX_PIXELS = 250_000_000

# Pillow's own limit lies below a 200-megapixel phone's, and its warnings are about metadata.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")

_DEPTHS = (*range(1, 9), 10, 12, 14, 16)
_END_OF_JPEG = b"\xff\xd9"


class TooLargeError(Exception):
    """The header states more than `MAX_PIXELS`."""


def upright_size(file: IO[bytes]) -> Size:
    """Width and height from the header alone."""
    image = _open(file)
    return (image.height, image.width) if _orientation(image) > 4 else image.size


def exif_orientation(file: IO[bytes]) -> int:
    """The EXIF orientation, from 1 to 8, that `decode` undoes."""
    return _orientation(_open(file))


def decode(file: IO[bytes], *, color: bool) -> Array:
    """(H, W) grey or (H, W, 3) RGB. A damaged file raises whatever its decoder raises."""
    image = _open(file)
    orientation = _orientation(image)
    if image.format == "PNG":
        _open(file).verify()  # Decoding alone ignores the checksums.
    if image.format in ("JPEG", "MPO"):
        pixels = _decode_jpeg(image, file, color)
    elif _has_deep_colour(image):
        pixels = _decode_with_opencv(_content(file))
    else:
        pixels = _pixels(image)
    if pixels.ndim == 3 and pixels.shape[2] == 4:
        pixels = _on_white(pixels)
    pixels = _to_8_bits(pixels)
    if (pixels.ndim == 3) != color:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if color else cv2.COLOR_RGB2GRAY)
    return _turn_upright(pixels, orientation)


def _open(file: IO[bytes]) -> ImageFile.ImageFile:
    try:
        image = Image.open(file, formats=FORMATS)
    except Image.DecompressionBombError:
        raise TooLargeError(f"over {2 * MAX_PIXELS // 10**6} megapixels") from None
    if image.width * image.height > MAX_PIXELS:
        raise TooLargeError(f"{image.width} x {image.height} pixels")
    return image


def _content(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation still to be applied. Both TIFF decoders apply their own."""
    if image.format == "TIFF" or "exif" not in image.info:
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
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return image.mode in ("RGB", "RGBA") and 16 in image.tag_v2[TiffImagePlugin.BITSPERSAMPLE]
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
    colour = _to_8_bits(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB))
    alpha = cv2.merge([_to_8_bits(pixels[..., 3].copy())] * 3)
    return cv2.bitwise_not(cv2.multiply(cv2.bitwise_not(colour), alpha, scale=1 / 255))


def _to_8_bits(pixels: Array) -> Array:
    """Scale by the smallest bit depth that holds the values, so 12-bit content isn't black."""
    if pixels.dtype == np.uint8:
        return pixels
    values = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = min(float(values.min()), 0.0), float(values.max())
    white = next((2**bits - 1 for bits in _DEPTHS if high - low < 2**bits - 0.5), high - low)
    scale = 255 / white
    return cv2.convertScaleAbs(values, alpha=scale, beta=-low * scale)
