"""Digests of code and its files, so that an edit or an upgrade never meets an old cache entry."""

import os
import re
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, fields
from functools import cache
from pathlib import Path
from typing import Any

from keysieve.core.digests import digest, file_digest
from keysieve.storage import sources

_OWN_PACKAGES = ("keysieve", "keysieve_plugins")
_NUMERICAL_LIBRARIES = re.compile(
    r"(numpy|scipy|numba|opencv\w*|scikit_\w+|pillow|tifffile|imagecodecs|h5py)-"
)
_MOST_BYTES_READ = 10**9


def files_key(files: Iterable[Path]) -> str:
    """A digest of the contents of files, and of their paths below the folder that holds them all.

    If they are too large to read before every run, size and modification time stand for the
    content of all but the code.
    """
    stats = {}
    for path in files:
        with suppress(OSError):
            stats[path.absolute()] = path.stat()
    is_small = sum(stat.st_size for stat in stats.values()) <= _MOST_BYTES_READ
    keys, top = [], os.path.commonpath(list(stats) or [Path()])
    for path, stat in stats.items():
        with suppress(OSError):  # What can't be read, a plugin can't use.
            is_read = is_small or path.suffix == ".py"
            content = file_digest(path) if is_read else (stat.st_size, stat.st_mtime_ns)
            keys.append(f"{str(path).removeprefix(top)} {content}")
    return digest(sorted(keys))


def path_key(text: str) -> str:
    """A digest of the file or folder that an option names, if it names one."""
    path = Path(os.path.expanduser(text))  # noqa: PTH111  (Path raises on "~nobody")
    return files_key(sources.files_at(path) if re.search(r"\w", text) else [])


@cache
def framework_key() -> str:
    """A digest of all of keysieve's code, and of the versions of its numerical libraries."""
    libraries = [*filter(_NUMERICAL_LIBRARIES.match, sources.installed_releases())]
    return digest(_package_key("keysieve"), libraries)


@cache
def _package_key(name: str) -> str:
    return files_key(Path(sys.modules[name].__path__[0]).rglob("*.py"))


def plugin_key(plugin: Any) -> str:
    """A digest of a plugin's code, options, files and parts, and of the image models it runs."""
    parts = [*plugin.parts(), *(plugin.needs().models if hasattr(plugin, "needs") else ())]
    options = asdict(plugin)
    free = [options[spec.name] for spec in fields(plugin) if not spec.metadata.get("choices")]
    files = [*map(path_key, _texts(free)), *plugin.inputs()]
    return digest(class_key(type(plugin)), options, files, [*map(plugin_key, parts)])


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str | Path):
        yield str(value)
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def class_key(cls: type) -> str:
    """A digest of all that the code of `cls` may use. Call it as soon as `cls` is imported."""
    keys = [cls.__module__, cls.__qualname__, getattr(cls, "name", "")]
    for base in cls.__mro__:
        package = base.__module__.partition(".")[0]
        if package in _OWN_PACKAGES:
            keys.append(_package_key(package))
        elif package not in sys.stdlib_module_names:
            keys.append(_outside_key(base))
    return digest(keys)


def code_key(cls: type) -> str:
    """A digest of the Python files of the package of `cls`, when this process first used it."""
    return _code_when_first_used(cls.__module__)


@cache
def _code_when_first_used(module: str) -> str:
    file = _file_of(module)
    files = sources.own_files(sources.home_of(module, file)) if file else []
    return files_key(path for path in files if path.suffix == ".py")


def look_again() -> None:
    """Notice what has changed on disk since keys were last made. Each run starts with this."""
    _state_now.cache_clear()


def _file_of(module: str) -> Path | None:
    file = getattr(sys.modules.get(module), "__file__", None)
    return Path(file) if file else None


_first_states: dict[object, str] = {}


def _outside_key(cls: type) -> str:
    if (file := _file_of(cls.__module__)) is None:
        # A class typed into a notebook has no file, so nothing can vouch for old entries.
        return _first_states.setdefault(cls, uuid.uuid4().hex)
    if cls not in _first_states and file in _first_states:
        look_again()  # The module may have been reloaded.
    now = _state_now(cls.__module__, file)
    # After an edit, a running program holds code from before it and reads files from after it.
    earlier = [_first_states.setdefault(what, now) for what in (file, cls)]
    return digest(list(dict.fromkeys([*earlier, now])))


@cache
def _state_now(module: str, file: Path) -> str:
    own = [*sources.own_files(sources.home_of(module, file)), *sources.named_files(file)]
    return digest(files_key([*own, *sources.importable_files()]), sources.installed_releases())
