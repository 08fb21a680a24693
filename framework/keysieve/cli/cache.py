"""Show the size of the cache by stage, or prune it. Runs and reports are never touched.

examples:
  keysieve cache
  keysieve cache --prune --older-than 30
  keysieve cache --prune --max-size 5GB
  keysieve cache --prune

Without --prune, a limit only shows what would be removed.
"""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from keysieve.core.errors import KeysieveError
from keysieve.storage import pruning


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "output", nargs="?", type=Path, help="an output or cache folder (default: outputs)"
    )
    parser.add_argument(
        "--prune", action="store_true", help="remove the entries past the limits, or else all"
    )
    parser.add_argument(
        "--older-than", type=float, metavar="DAYS", help="entries unused for this long"
    )
    parser.add_argument(
        "--max-size", metavar="SIZE", help="the longest unused, until the rest fit in, say, 5GB"
    )


def _bytes(text: str) -> int:
    from pydantic import ByteSize, TypeAdapter, ValidationError

    if re.fullmatch(r"[\d.]+ ?[a-zA-Z]+|0", text):
        with suppress(ValidationError):
            return int(TypeAdapter(ByteSize).validate_python(text))
    raise KeysieveError(f"--max-size {text} must be a size with its unit, such as 500MB or 5GB.")


def _amount(files: Sequence[pruning.CacheFile]) -> tuple[str, str]:
    from rich.filesize import decimal

    return f"{len(files):,} files", decimal(sum(file.size for file in files))


def run(args: Namespace) -> int:
    size = None if args.max_size is None else _bytes(args.max_size)
    if args.older_than is not None and not args.older_than >= 0:
        raise KeysieveError(f"--older-than {args.older_than} must be at least 0.")
    given = (args.output or Path("outputs")).expanduser()
    root = pruning.cache_folder(given) if args.output or given.exists() else None
    if root is None:
        print(f"{given} holds no keysieve cache.")
        return 0
    files = pruning.cache_files(root)
    surplus = pruning.surplus(files, args.older_than, size)
    if args.prune:
        print("Removed {}, {}.".format(*_amount(pruning.remove(surplus))))
        pruning.remove_idle_locks(root)
        files = pruning.cache_files(root)
    print(root)
    for stage in sorted({file.stage for file in files}):
        print(
            "  {:<12}{:>16}{:>12}".format(stage, *_amount([f for f in files if f.stage == stage]))
        )
    print("  {:<12}{:>16}{:>12}".format("total", *_amount(files)))
    if not args.prune and (args.older_than, size) != (None, None):
        print("--prune would remove {}, {}.".format(*_amount(surplus)))
    return 0
