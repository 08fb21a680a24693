"""Reading TIFFs through tifffile, which knows planes, extra bands and every type of sample."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from keysieve.core.arrays import Array
from keysieve.core.geometry import Size
from keysieve.images.depths import opacity, to_8_bits

_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB = range(3)
_PREMULTIPLIED, _ALPHA = 1, 2

logging.getLogger("tifffile").addHandler(logging.NullHandler())


def is_tiff(file: IO[bytes]) -> bool:
    """Whether a file starts as a TIFF does."""
    file.seek(0)
    return file.read(4) in _MAGIC


@contextmanager
def _first_page(file: IO[bytes]) -> Iterator[Any]:
    from tifffile import TiffFile

    file.seek(0)
    with TiffFile(file) as tiff:
        yield tiff.pages.first


def stored_size_and_orientation(file: IO[bytes]) -> tuple[Size, int]:
    """Width and height as stored, and the orientation tag."""
    with _first_page(file) as page:
        orientation = page.tags.valueof("Orientation")
        size = page.imagewidth, page.imagelength
        return size, int(orientation) if orientation in range(1, 9) else 1


def grey_or_rgb(file: IO[bytes]) -> Array | None:
    """The stored pixels as 8-bit grey, RGB or RGBA; None for another colour space, or a fax.

    Bands past the grey or the three colours are left out, unless the file marks one as alpha.
    """
    with _first_page(file) as page:
        if page.photometric not in (_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB) or page.bitspersample < 8:
            return None
        ends = np.add(page.dataoffsets, page.databytecounts)
        if ends.max() > page.parent.filehandle.size:
            raise OSError("its data ends before its last row")
        planes = page.asarray(maxworkers=1).reshape(page.shaped)[:, 0]
        bands = np.moveaxis(planes[..., 0], 0, 2) if len(planes) > 1 else planes[0]
        count = 3 if page.photometric == _RGB else 1
        colour = np.ascontiguousarray(bands[..., :3] if count == 3 else bands[..., 0])
        white = 2**page.bitspersample - 1
        if page.photometric != _MIN_IS_WHITE:
            colour = to_8_bits(colour)
        elif colour.dtype == np.uint16 and np.median(colour) > white / 2:
            colour = to_8_bits(white - colour)  # Shallow data at the dark end of its scale.
        else:
            colour = 255 - to_8_bits(colour)
        extras = list(page.extrasamples)
    if _PREMULTIPLIED in extras:
        clear = 255 - opacity(bands[..., count + extras.index(_PREMULTIPLIED)])
        return np.asarray(
            colour + np.minimum(255 - colour, clear[..., None] if count == 3 else clear)
        )
    if _ALPHA in extras:
        alpha = opacity(bands[..., count + extras.index(_ALPHA)])
        return np.dstack([colour] * (3 // count) + [alpha])
    return colour
