"""Finds the source files that a plugin's module depends on, without running them."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import all_suffixes
from importlib.util import cache_from_source, find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple


class Sources(NamedTuple):
    """The author's own files, and the top-level names of the installed libraries they import."""

    files: list[Path]
    libraries: set[str]


def sources_of(name: str, file: Path) -> Sources:
    """Follow the imports of the module `name` in `file`, also those inside functions.

    Its own package is followed, and so is any code that isn't installed as a release: modules
    beside a lone file, and other editable packages.
    """
    root = file.parents[name.count(".") + (file.name == "__init__.py")]
    homes: dict[str, Path | None] = {name.partition(".")[0]: root}
    files, pending = {name: file}, [name]
    while pending:
        module = pending.pop()
        for imported in _imports(module, files[module]):
            top = imported.partition(".")[0]
            if top == "keysieve" or top in sys.stdlib_module_names or imported in files:
                continue
            if top not in homes:
                home = _home(top)
                homes[top] = None if home is None or _holds_releases(home) else home
            if (home := homes[top]) and (path := _file_in(home, imported)):
                files[imported] = path
                pending.append(imported)
    return Sources(list(files.values()), {top for top, home in homes.items() if home is None})


def module_file(name: str) -> Path | None:
    """The file that importing `name` would run."""
    home = _home(name.partition(".")[0])
    return home and _file_in(home, name)


def drop_stale_bytecode(name: str, file: Path) -> None:
    """Call this before importing a module, so that Python runs the code that is on disk.

    Python trusts bytecode if its source's size and whole seconds are unchanged, and so misses a
    quick edit.
    """
    for source in sources_of(name, file).files:
        with suppress(OSError):
            bytecode = Path(cache_from_source(source))
            if bytecode.stat().st_mtime_ns <= source.stat().st_ctime_ns:
                bytecode.unlink()


def _home(top: str) -> Path | None:
    """The folder that a top-level module or package is imported from."""
    with suppress(ImportError, ValueError):
        if spec := find_spec(top):
            places = [*(spec.submodule_search_locations or ()), spec.has_location and spec.origin]
            return Path(places[0]).parent if places[0] else None
    return None


@cache
def _holds_releases(folder: Path) -> bool:
    return folder.name in ("site-packages", "dist-packages") or any(folder.glob("*.dist-info"))


def _file_in(home: Path, module: str) -> Path | None:
    stem = home.joinpath(*module.split("."))
    paths = [stem / "__init__.py", *(Path(f"{stem}{suffix}") for suffix in all_suffixes())]
    return next((path for path in paths if path.is_file()), None)


def _imports(module: str, file: Path) -> Iterator[str]:
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    # Python itself reports a faulty file, with its line, if it is ever imported.
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(file.read_bytes() if file.suffix == ".py" else b"")):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                source = resolve_name("." * node.level + (node.module or ""), package)
                yield source
                yield from (f"{source}.{alias.name}" for alias in node.names)
