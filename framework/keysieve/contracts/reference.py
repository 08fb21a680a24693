"""Plugins and options in words, for `keysieve plugins` and the option reference."""

from dataclasses import fields, is_dataclass
from inspect import getdoc
from typing import Any, NamedTuple

from keysieve.core.options import options_of


class OptionHelp(NamedTuple):
    """An option as it is typed on the command line, with its default and its meaning."""

    name: str
    default: str
    help: str


def summary(cls: type) -> str:
    """The first paragraph of a class's docstring, on one line."""
    text = (getdoc(cls) or "").partition("\n\n")[0]
    return "" if text.startswith(f"{cls.__name__}(") else " ".join(text.split())


def _typed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_typed, value))}]"
    return (
        "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )


def option_help(cls: type, prefix: str = "") -> list[OptionHelp]:
    """Each option of a dataclass."""
    instance = cls()
    defaults, rows = options_of(instance), []
    for spec in fields(instance):
        if is_dataclass(value := getattr(instance, spec.name, None)):
            rows += option_help(type(value), f"{prefix}{spec.name}.")
        elif spec.name in defaults:
            choices = ", ".join(map(_typed, spec.metadata.get("choices", ())))
            sentences = spec.metadata.get("help", "").rstrip("."), choices and f"One of: {choices}"
            text = " ".join(f"{sentence}." for sentence in sentences if sentence)
            rows.append(OptionHelp(prefix + spec.name, _typed(defaults[spec.name]), text))
    return rows
