"""Lists every file that a plugin may use, by where it lies rather than by what the plugin does.

Imports and reads can't be followed with certainty. A file too many costs a cache hit, and a file
too few gives a wrong result.
"""

import ast
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

from keysieve.core.listing import OUTPUT_MARKER, is_clutter, is_signed
from keysieve.images.reading import is_image

_LIBRARY_FOLDERS = ("site-packages", "dist-packages")
_NOT_ENTERED = {"__pycache__", "node_modules", *_LIBRARY_FOLDERS}
_MARKERS = {OUTPUT_MARKER, "pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}
# Logs, documents and databases change all the time, and keysieve's own can't all be signed.
_RECORDS = re.compile(r".*(\.(log|out|err|md|tex|pdf|html?|ipynb|db(-\w+)?)|~)")


def home_of(name: str, file: Path) -> Path:
    """The top-level package of the module `name` in `file`, or the file itself if it has none."""
    depth = name.count(".") + (file.name == "__init__.py")
    return file.parents[min(depth, len(file.parents)) - 1] if depth else file


def own_files(home: Path) -> list[Path]:
    """All that is in a package. For a lone file, all beside it, but the images in subfolders."""
    if home.is_dir():
        return files_at(home)
    if home.parent.name in _LIBRARY_FOLDERS:
        return [home]
    return [home, *_walk(home.parent, set(), images=1)]


def named_files(module: Path) -> list[Path]:
    """The files that a string in a module's source names, and those in subfolders that one does."""
    with suppress(SyntaxError, ValueError, OSError):
        nodes = ast.walk(ast.parse(module.read_bytes()))
        values = {node.value for node in nodes if isinstance(node, ast.Constant)}
        found: list[Path] = []
        for text in (value for value in values if isinstance(value, str)):
            places = [module.parent / text, Path(os.path.expanduser(text))]  # noqa: PTH111
            found += filter(os.path.isfile, places)
            if re.match(r"\w", folder := text.partition("/")[0]):
                found += files_at(module.parent / folder)
        return found
    return []


def importable_files() -> list[Path]:
    """The modules and packages that can be imported, other than installed releases."""
    found = []
    for folder in _development_folders():
        for path in folder.glob("[!.]*"):
            is_module = path.suffix in (".py", ".so", ".pyd")
            if not is_module and not os.path.isfile(path / "__init__.py"):  # noqa: PTH113
                continue
            if path.name not in ("keysieve", "keysieve_plugins"):
                found += files_at(path)
    return found


def _development_folders() -> set[Path]:
    paths = [Path(entry).resolve() for entry in sys.path]
    # Some editable installs are found by an import hook, which maps packages to their folders.
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            paths += [Path(place).parent for place in getattr(module, "MAPPING", {}).values()]
    interpreter = {Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix)}
    return {
        path
        for path in paths
        if path.name not in _LIBRARY_FOLDERS and interpreter.isdisjoint((path, *path.parents))
    }


def installed_releases() -> list[str]:
    """The name and version of everything that is installed, as in "numpy-2.3.1"."""
    folders = {Path(entry) for entry in sys.path}
    return sorted({path.stem.lower() for folder in folders for path in folder.glob("*.dist-info")})


def files_at(path: Path) -> list[Path]:
    """A file, or what is below a folder, or nothing."""
    if os.path.isdir(path):  # noqa: PTH112  (Path raises on text that is too long for a name)
        return list(_walk(path, set(), images=sys.maxsize))
    return [path] if os.path.isfile(path) else []  # noqa: PTH113


def _walk(folder: Path, entered: set[Path], *, images: int) -> Iterator[Path]:
    """Images count on the first `images` levels of folders."""
    entered.add(folder.resolve())
    with suppress(OSError):
        entries = {entry.name: entry for entry in os.scandir(folder)}
        if len(entered) > 1 and not _MARKERS.isdisjoint(entries):
            return
        for name, entry in sorted(entries.items()):
            path = folder / name
            if is_clutter(name) or name in _NOT_ENTERED:
                continue
            if entry.is_dir():
                if path.resolve() not in entered:
                    yield from _walk(path, entered, images=images - 1)
            elif entry.is_file() and (images > 0 or not is_image(path)) and not _is_output(path):
                yield path


def _is_output(path: Path) -> bool:
    if path.suffix == ".py":
        return False
    is_table = path.suffix == ".csv" and path.with_suffix(".tex").exists()
    if is_table or _RECORDS.fullmatch(path.name.lower()) or is_signed(path):
        return True
    with suppress(OSError):  # Where the shell sends what this process prints.
        return any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    return False


def drop_stale_bytecode(home: Path) -> None:
    """Call this before importing a plugin, so that Python runs the code that is on disk.

    Python trusts bytecode if its source's size and whole seconds are unchanged, and so misses a
    quick edit.
    """
    own = [] if home.parent.name in _LIBRARY_FOLDERS else own_files(home)
    for source in (path for path in {*own, *importable_files()} if path.suffix == ".py"):
        with suppress(OSError):
            bytecode = Path(cache_from_source(source))
            if bytecode.stat().st_mtime_ns <= source.stat().st_ctime_ns:
                bytecode.unlink()
