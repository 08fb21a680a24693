"""Reading a homography from plain text, or from OpenCV's XML, YAML or JSON."""

import re
from pathlib import Path

import numpy as np

from keysieve.api import Array, KeysieveError, read_text
from keysieve_plugins.datasets._files import split_fields

_OPENCV_DATA = re.compile(r"<data>([^<]*)</data>|\bdata\"?\s*:\s*\[([^\]]*)\]")
_EXPECTED = "A homography is three rows of three numbers."


def read_homography(path: Path) -> Array:
    """The invertible 3x3 matrix in a file. Titles and comments around it are skipped."""
    text = read_text(path).replace("\N{MINUS SIGN}", "-")
    if stored := _OPENCV_DATA.findall(text):
        text = " ".join(xml or yaml for xml, yaml in stored).replace(",", " ")
        text = " ".join(text.split())
    rows = []
    for line in text.splitlines():
        fields = split_fields(line.partition("#")[0])
        if not fields or not re.match(r"[-+.\d]|(nan|inf)$", fields[0], re.IGNORECASE):
            continue
        try:
            rows.append([float(field) for field in fields])
        except ValueError:
            raise KeysieveError(f"{path}: '{line.strip()[:80]}' is not a row of numbers.") from None
    lengths = [len(row) for row in rows]
    if lengths not in ([3, 3, 3], [9], [1] * 9):
        found = f"{sum(lengths)} numbers in {len(rows)} rows"
        raise KeysieveError(f"{path} is malformed: it holds {found}. {_EXPECTED}")
    matrix = np.reshape(rows, (3, 3))
    if not np.isfinite(matrix).all():
        raise KeysieveError(f"{path} is malformed: it holds NaN or infinity. {_EXPECTED}")
    if np.linalg.matrix_rank(matrix) < 3:
        raise KeysieveError(
            f"{path}: the homography is singular, so it maps the image onto a line or a point. "
            "Correct or replace the file."
        )
    return matrix
