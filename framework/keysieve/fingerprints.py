"""Digests of code, so that an edit or an upgrade never meets an old cache entry."""

import ast
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from importlib import metadata
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from keysieve.keys import digest, file_digest

_FRAMEWORK = Path(__file__).parent


def plugin_key(plugin: Any) -> str:
    """A digest of a plugin's code, options, input files and parts."""
    parts = [plugin_key(part) for part in plugin.parts()]
    return digest(class_key(type(plugin)), asdict(plugin), list(plugin.inputs()), parts)


@cache
def class_key(cls: type) -> str:
    """A digest of the modules that define `cls`, those they import, and library versions."""
    keys = [cls.__qualname__]
    for base in cls.__mro__:
        package = base.__module__.partition(".")[0]
        if package != "keysieve" and package not in sys.stdlib_module_names:
            file = getattr(sys.modules.get(base.__module__), "__file__", None)
            # A class typed into a notebook has no file, so nothing can vouch for old entries.
            keys.append(_module_key(base.__module__, Path(file)) if file else uuid.uuid4().hex)
    return digest(keys)


@cache
def framework_key(*patterns: str) -> str:
    """A digest of the framework's files that compute a stage, and of its array libraries."""
    files = sorted(path for pattern in patterns for path in _FRAMEWORK.glob(pattern))
    return digest([file_digest(path) for path in files], np.__version__, cv2.__version__)


def _module_key(name: str, file: Path) -> str:
    package = name.partition(".")[0]
    root = file.parents[name.count(".") + (file.name == "__init__.py")]
    sources, libraries, pending = {name: file}, set(), [name]
    while pending:
        module = pending.pop()
        for imported in _imports(module, sources[module]):
            top = imported.partition(".")[0]
            # A lone file's own package is the folder that it sits in.
            is_own = top == package or (file.parent == root and (root / f"{top}.py").is_file())
            if not is_own:
                libraries.add(top)
                continue
            stem = root.joinpath(*imported.split("."))
            for path in (stem.with_suffix(".py"), stem / "__init__.py"):
                if imported not in sources and path.is_file():
                    sources[imported] = path
                    pending.append(imported)
    libraries -= {"keysieve", *sys.stdlib_module_names}
    code = sorted(file_digest(path) for path in sources.values())
    return digest(code, {library: _version(library) for library in libraries})


def _imports(module: str, file: Path) -> Iterator[str]:
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield source
            yield from (f"{source}.{alias.name}" for alias in node.names)


@cache
def _version(library: str) -> str:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(library)
    # Imported under another name than it is installed by; its first file names its version.
    spec = find_spec(library)
    return file_digest(Path(spec.origin)) if spec and spec.has_location and spec.origin else ""
