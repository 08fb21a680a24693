"""Text from people: reading the files that they edit, and showing their names."""

from pathlib import Path

from keysieve.core.errors import KeysieveError

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "gb18030"]


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, UTF-16, or Windows's western or Chinese code page."""
    from charset_normalizer import from_bytes

    try:
        data = path.read_bytes()
    except OSError as error:
        raise KeysieveError(f"{path}: {error.strerror}.") from error
    if (text := from_bytes(data, cp_isolation=_ENCODINGS).best()) is None:
        raise KeysieveError(f"{path} is not text. In a spreadsheet, save it as 'CSV UTF-8'.")
    return str(text)


def printable(text: str) -> str:
    """One line, without what no font or encoding has."""
    return "".join(char if char.isprintable() else " " for char in text)
