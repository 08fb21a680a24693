"""Digests of content, from which cache keys and random streams are made."""

import json
from dataclasses import fields, is_dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import xxhash


class Keyed:
    """A dataclass whose `key` stands for it in a digest, as an image's content does."""


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        content = xxhash.xxh3_128_hexdigest(
            np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
        )
        return [value.dtype.str, value.shape, content]
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    if is_dataclass(value) and not isinstance(value, type):
        names = ["key"] if isinstance(value, Keyed) else [field.name for field in fields(value)]
        return [getattr(value, name) for name in names]
    return str(value)


def digest(*parts: object) -> str:
    """A 128-bit digest of JSON values, arrays, sets and dataclasses, as hexadecimal text."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=_plain).encode())


def joined(*keys: str) -> str:
    """A digest of strings alone, several times faster than `digest`."""
    return xxhash.xxh3_128_hexdigest("\0".join(keys).encode())


def file_digest(path: Path) -> str:
    """A digest of a file's bytes, read again only if the file has been touched."""
    stat = path.stat()
    return _file_digest(path, (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache(maxsize=200_000)
def _file_digest(path: Path, _signature: tuple[int, ...]) -> str:
    content = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            content.update(block)
    return content.hexdigest()


def random_stream(seed: int, *keys: str) -> np.random.Generator:
    """A generator that depends on the seed and the keys, and not on the order of work."""
    return np.random.default_rng(int(joined(str(seed), *keys), 16))
