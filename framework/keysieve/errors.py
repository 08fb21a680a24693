"""Errors that are the input's fault, shown to users without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class KeysieveError(Exception):
    """Bad input or an impossible combination. The message names the cause and the cure."""


class ImageError(KeysieveError):
    """An image file is missing, damaged, or past a limit."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Say what was probably meant by `word`, and what there is to choose from."""
    names = sorted(known)
    guess = "".join(f"Did you mean '{name}'? " for name in get_close_matches(word, names, n=1))
    return f"{guess}Choose from: {', '.join(names)}." if names else "There is nothing to choose."
