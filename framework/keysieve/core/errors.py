"""Errors that are the input's fault, shown to users without a traceback."""

import sys
from collections.abc import Iterable
from difflib import get_close_matches


class KeysieveError(Exception):
    """Bad input or an impossible combination. The message names the cause and the cure."""


class ImageError(KeysieveError):
    """An image file is missing, damaged, or past a limit."""


def warn(message: str) -> None:
    """Print a warning."""
    print(f"Warning: {message}", file=sys.stderr)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Say what was probably meant by `word`, and what there is to choose from."""
    names = sorted(known)
    guess = "".join(f"Did you mean '{name}'? " for name in get_close_matches(word, names, n=1))
    return f"{guess}Choose from: {', '.join(names)}." if names else "It has none."


def explained(error: BaseException) -> str:
    """An error in one message, without its traceback."""
    if isinstance(error, KeysieveError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        where = f": {error.filename}" if error.filename else ""
        return f"{error.strerror}{where}. Finished runs are whole; fix this and run again."
    return f"{type(error).__name__}: {error}"
