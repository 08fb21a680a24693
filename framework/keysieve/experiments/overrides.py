"""Overrides as people type them, made safe for Hydra's grammar and checked before any work."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, IntervalSweep, Quote, QuotedString, Transformer
from hydra.errors import HydraException

from keysieve.contracts.registry import KINDS, make_plugin, registry
from keysieve.core.errors import KeysieveError
from keysieve.core.options import build_options, text_options
from keysieve.core.settings import Settings
from keysieve.runs.plan import SLOTS

_NEVER_SWEPT = ("output", "cache", "save_selector", "name", "scheduler", "mlflow_experiment")


def group_of(slot: str) -> str:
    """Hydra's name for a slot."""
    return slot if slot == SLOTS[slot] else f"{SLOTS[slot]}@{slot}"


def is_text(key: str) -> bool:
    """Whether an option holds text, in the settings or in any plugin of its slot."""
    slot, _, option = key.partition(".")
    if slot not in SLOTS:
        return key in text_options(Settings)
    return any(option in text_options(cls) for cls in registry().classes[SLOTS[slot]].values())


def quoted(text: str) -> str:
    """`text` as one literal value of an override."""
    return str(QuotedString(text.replace("${", "\\${"), Quote.single).with_quotes())


@dataclass(frozen=True)
class Override:
    """A key and its values: one, or several in a sweep. `text` is their form for Hydra.

    Attributes:
        is_interval: A sweeper chooses among all numbers between its two `values`.
    """

    key: str
    text: str
    values: Sequence[Any]
    is_interval: bool = False

    @property
    def slot(self) -> str | None:
        """The slot that it chooses a plugin for, if it does."""
        slot = self.key.rpartition("@")[2]
        return slot if slot in SLOTS and self.key in (slot, group_of(slot)) else None

    @property
    def is_for_hydra(self) -> bool:
        return self.key.lstrip("+~").startswith(("hydra.", "hydra/"))

    def argument(self, *, first_only: bool = False) -> str:
        """The argument for Hydra. Names are checked here, so it may add any key."""
        key = (
            group_of(self.slot) if self.slot else self.key if self.is_for_hydra else f"++{self.key}"
        )
        if first_only and self.is_interval:
            return f"{key}={self.values[0]}"
        if first_only and len(self.values) > 1:
            swept = OverridesParser.create().parse_override(f"key={self.text}")
            return f"{key}={next(swept.sweep_string_iterator())}"
        return f"{key}={self.text}"


def _parsed(text: str) -> Any:
    try:
        return OverridesParser.create().parse_override(f"key={text}")
    except HydraException:
        return None


def _values(text: str) -> list[Any] | None:
    if (parsed := _parsed(text)) is None:
        return None
    if not parsed.is_sweep_override():
        return [parsed.value()]
    if not parsed.is_discrete_sweep():
        return None
    values = parsed.sweep_iterator(Transformer.identity)
    return [value.text if isinstance(value, QuotedString) else value for value in values]


def _exists(path: str) -> bool:
    return os.path.lexists(os.path.expanduser(path))  # noqa: PTH111  (Path raises on "~nobody")


def _existing_paths(text: str) -> list[str] | None:
    """`text` cut at commas into paths that all exist, if it can be: the longest first."""
    if _exists(text):
        return [text]
    for comma in reversed([position for position, sign in enumerate(text) if sign == ","]):
        if _exists(text[:comma]) and (rest := _existing_paths(text[comma + 1 :])):
            return [text[:comma], *rest]
    return None


def _globbed(key: str, text: str, pattern: Glob, names: Iterable[str]) -> Override:
    if slot := Override(key, text, ()).slot:
        names = registry().classes[SLOTS[slot]]
    if not (names := sorted(names)):
        raise KeysieveError(f"{key}={text}: glob() chooses among plugins or experiments.")
    if not (chosen := pattern.filter(names)):
        raise KeysieveError(f"{key}={text} matches none of {', '.join(names)}.")
    return Override(key, ",".join(chosen), chosen)


def parse_override(argument: str, names: Iterable[str] = ()) -> Override:
    """Read `key=value`. Paths need no quoting, whatever characters they hold.

    Args:
        names: What `glob()` chooses among, if the key is not a plugin's.
    """
    key, equals, text = argument.partition("=")
    if not equals or not key.lstrip("+"):
        raise KeysieveError(f"'{argument}' is not of the form key=value. See `keysieve --help`.")
    key = key if key.lstrip("+").startswith("hydra") else key.lstrip("+")
    sweep = parsed.value() if (parsed := _parsed(text)) and not _exists(text) else None
    if isinstance(sweep, IntervalSweep):
        return Override(key, text, [sweep.start, sweep.end], is_interval=True)
    if isinstance(sweep, Glob):
        return _globbed(key, text, sweep, names)
    values, paths = _values(text), _existing_paths(text)
    if paths is None and (values is None or key in _NEVER_SWEPT):
        is_deliberate = values is not None and (text[:1] in "'\"" or "${" in text or text == "null")
        paths = None if is_deliberate else [text]
    if paths is not None and paths != [str(value) for value in values or ()]:
        return Override(key, ",".join(map(quoted, paths)), paths)
    if is_text(key) and (typed := _as_typed(text)) != text:
        text, values = typed, _values(typed)
    return Override(key, text, values or [])


def _as_typed(text: str) -> str:
    """`text` with each bare word in quotes that Hydra would read as a number or a switch."""

    def protected(word: re.Match[str]) -> str:
        [value] = _values(word[0]) or [None]
        return quoted(word[0].strip()) if isinstance(value, int | float) else word[0]

    return text if re.search(r"""['"({]""", text) else re.sub(r"[^,\[\]]+", protected, text)


def _nest(key: str, value: Any) -> dict[str, Any]:
    head, dot, rest = key.partition(".")
    return {head: _nest(rest, value) if dot else value}


def check_overrides(overrides: Sequence[Override], chosen: Mapping[str, str]) -> None:
    """Refuse unknown plugins, unknown options and bad values, for every job of a sweep.

    `chosen` names the plugin of each slot that the overrides leave alone.
    """
    names = {slot: [name] for slot, name in chosen.items()}
    for override in overrides:
        if override.slot:
            names[override.slot] = [str(value) for value in override.values if value is not None]
            for name in names[override.slot]:
                registry().find(SLOTS[override.slot], name)
    for override in overrides:
        if override.slot or override.is_for_hydra or "${" in override.text:
            continue
        slot, _, option = override.key.partition(".")
        if slot in SLOTS and not names.get(slot):
            raise KeysieveError(f"{override.key} needs a plugin: add {group_of(slot)}=NAME.")
        for value in override.values:
            if slot not in SLOTS:
                build_options(Settings, _nest(override.key, value), "", others=SLOTS)
            for name in names.get(slot, ()):
                make_plugin(KINDS[SLOTS[slot]], name, _nest(option, value), slot)
