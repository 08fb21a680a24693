"""Dataclasses of options, to and from plain values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, fields, is_dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from keysieve.core.errors import KeysieveError, suggestion

Value = TypeVar("Value")


def option(
    default: Value,
    help: str,
    *,
    choices: Sequence[Any] = (),
    minimum: float | None = None,
    maximum: float | None = None,
) -> Value:
    """A dataclass field with a line of documentation and, optionally, the values it accepts."""
    metadata = {"help": help, "choices": choices, "minimum": minimum, "maximum": maximum}
    if isinstance(default, list | dict):
        return field(default_factory=default.copy, metadata=metadata)  # type: ignore[return-value]
    return field(default=default, metadata=metadata)


def check_options(options: Any, prefix: str) -> None:
    """Refuse a dataclass whose values break the limits given to `option`."""
    for spec in fields(options):
        value, rules = getattr(options, spec.name), spec.metadata
        if value is None:
            continue
        setting = f"{prefix}{spec.name}={value}"
        if rules.get("choices") and value not in rules["choices"]:
            hint = suggestion(str(value), map(str, rules["choices"]))
            raise KeysieveError(f"{setting} is not allowed. {hint}")
        if rules.get("minimum") is not None and not value >= rules["minimum"]:
            raise KeysieveError(f"{setting} must be at least {rules['minimum']}.")
        if rules.get("maximum") is not None and not value <= rules["maximum"]:
            raise KeysieveError(f"{setting} must be at most {rules['maximum']}.")


def options_of(instance: Any) -> dict[str, Any]:
    """A dataclass's fields as JSON values."""
    names = [spec.name for spec in fields(instance) if spec.init]
    return {name: _plain(getattr(instance, name)) for name in names}


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return options_of(value)
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return str(value) if isinstance(value, Path) else value


def build_options(
    cls: type, values: Mapping[str, Any], prefix: str, *, others: Iterable[str] = ()
) -> Any:
    """An instance of the dataclass `cls`; errors name options as `<prefix><field>`.

    `others` are further names to suggest for a misspelt option.
    """
    defaults, hints = options_of(cls()), _hints(cls)
    given: dict[str, Any] = {}
    for name, value in values.items():
        if name not in defaults:
            owner = f" for {prefix[:-1]}={cls.name}" if hasattr(cls, "name") else ""
            hint = suggestion(str(name), [*defaults, *others])
            raise KeysieveError(f"There is no option '{prefix}{name}'{owner}. {hint}")
        if is_dataclass(hints[name]) and isinstance(value, Mapping):
            given[name] = build_options(hints[name], value, f"{prefix}{name}.")
        elif value != defaults[name] or type(value) is not type(defaults[name]):
            given[name] = _converted(value, hints[name], prefix + name)
    try:
        instance = cls(**given)
    except ValueError as error:
        raise KeysieveError(f"{prefix[:-1]}: {error}") from error
    check_options(instance, prefix)
    return instance


def text_options(cls: type, prefix: str = "") -> set[str]:
    """The options that hold text or a list of it, so that 1.10 must not become a number."""
    names = set()
    for name, hint in _hints(cls).items():
        if isinstance(hint, type) and is_dataclass(hint):
            names |= text_options(hint, f"{prefix}{name}.")
        elif get_origin(hint) is not dict and {hint, *get_args(hint)} & {str, Path, list[str]}:
            names.add(prefix + name)
    return names


@cache
def _hints(cls: type) -> dict[str, Any]:
    return get_type_hints(cls)


def _converted(value: Any, hint: Any, name: str) -> Any:
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    if isinstance(value, bool) and not {bool, Any} & {hint, *get_args(hint)}:
        raise KeysieveError(f"{name}={value} is not valid: it is not a switch.")
    if isinstance(value, str) and {int, float} <= {*get_args(hint)} and "." in value:
        hint = float  # As a budget, the text "1.0" is all points and not one.
    rules = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
    try:
        return TypeAdapter(hint, config=None if is_dataclass(hint) else rules).validate_python(
            value
        )
    except ValidationError as error:
        reason = error.errors()[-1]["msg"].replace("Input should", "it should")
        raise KeysieveError(f"{name}={value} is not valid: {reason}.") from error
