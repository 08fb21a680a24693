"""Digests of code, so that an edit or an upgrade never meets an old cache entry."""

import sys
import time
import uuid
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from keysieve.keys import digest, file_digest
from keysieve.sources import sources_of

_FRAMEWORK = Path(__file__).parent
_STARTED = time.time_ns()


def plugin_key(plugin: Any) -> str:
    """A digest of a plugin's code, options, input files and parts."""
    parts = [plugin_key(part) for part in plugin.parts()]
    cls: type = type(plugin)
    return digest(class_key(cls), asdict(plugin), list(plugin.inputs()), parts)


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
    sources = sources_of(name, file)
    if any(path.stat().st_ctime_ns > _STARTED for path in sources.files):
        # Edited under a running program, which may hold the code from before the edit.
        return uuid.uuid4().hex
    code = sorted(file_digest(path) for path in sources.files)
    return digest(code, {library: _version(library) for library in sources.libraries})


@cache
def _version(library: str) -> str:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(library)
    # Imported under another name than it is installed by; its first file names its version.
    spec = find_spec(library)
    return file_digest(Path(spec.origin)) if spec and spec.has_location and spec.origin else ""
