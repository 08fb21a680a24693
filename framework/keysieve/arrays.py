"""Type names for the plain data that travels between stages."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

Record: TypeAlias = Mapping[str, Any]
"""Named arrays and JSON values: all that can be cached, saved and sent to a worker."""


def nested(prefix: str, record: Record) -> dict[str, Any]:
    """Put `record` under `prefix`, so that several records can share one."""
    return {f"{prefix}.{name}": value for name, value in record.items()}


def unnested(prefix: str, record: Record) -> dict[str, Any]:
    """Take out what `nested` put under `prefix`."""
    start = f"{prefix}."
    return {name[len(start) :]: value for name, value in record.items() if name.startswith(start)}
