"""What all plugins share: a name, and dataclass fields as their options."""

from collections.abc import Sequence
from dataclasses import field, fields
from typing import Any, ClassVar, TypeVar

from keysieve.errors import KeysieveError, suggestion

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


class Plugin:
    """Base of the six kinds. Subclasses are dataclasses whose fields all have defaults."""

    kind: ClassVar[str]
    name: ClassVar[str]
    caveat: ClassVar[str] = ""
    """A few words shown beside the name wherever results appear, such as "stand-in"."""

    def parts(self) -> Sequence["Plugin"]:
        """Plugins that this one delegates to, so that editing them renews its cached results."""
        return ()

    def inputs(self) -> Sequence[str]:
        """Digests of any files that the results depend on, besides the dataset's images."""
        return ()
