"""The `keysieve` command. It imports only the command that is asked for, so that it starts fast."""

import gc
import io
import os
import signal
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

from keysieve.core.errors import KeysieveError, explained, suggestion

COMMANDS = {
    "demo": "try localization, search and matching, with no download",
    "plugins": "list plugins; `plugins graph` or `plugins settings` shows options",
    "report": "compare runs in one HTML page",
    "ui": "open the MLflow dashboard on this machine",
    "sync": "send runs to MLflow that are not there yet",
    "fetch": "download a public dataset",
    "cache": "show or prune the cache",
    "select": "write the kept features of a folder for NumPy, hloc or COLMAP",
    "index": "save or update a thinned, searchable index of a folder",
    "search": "find an image's matches in an index",
    "new-plugin": "write a plugin package to start from",
    "check-plugin": "check a plugin against its contract",
}

_OVERVIEW = """\
Find out which keypoints you can throw away, and what it costs you.

examples:
  keysieve demo
  keysieve dataset=vgg dataset.root=DIR detector=kaze selector=criteria
  keysieve -m dataset=oxford dataset.root=DIR selector=strongest,learned budget=0.1,0.25
  keysieve selector=stability selector@then=saliency
  keysieve -m experiment=NAME dataset.root=DIR

commands (each has its own --help):
"""


def parse(arguments: Sequence[str]) -> tuple[ModuleType, Namespace]:
    """The module of the command that `arguments` name, and what they say to it."""
    name, *rest = arguments or ["--help"]
    if name not in COMMANDS:
        if not name.startswith("-") and "=" not in name:
            raise KeysieveError(f"There is no command '{name}'. {suggestion(name, COMMANDS)}")
        name, rest = "run", [name, *rest]
    command = import_module(f"keysieve.cli.{name.replace('-', '_')}")
    listing = "".join(f"  {name:<14}{purpose}\n" for name, purpose in COMMANDS.items())
    parser = ArgumentParser(
        "keysieve" if name == "run" else f"keysieve {name}",
        description=_OVERVIEW + listing if name == "run" else command.__doc__,
        formatter_class=RawDescriptionHelpFormatter,
    )
    command.add_arguments(parser)
    parser.add_argument(
        "--plugin", type=Path, action="append", metavar="FILE", help="load plugins from a .py file"
    )
    return command, parser.parse_intermixed_args(rest)


def _dispatch(arguments: Sequence[str]) -> int:
    command, args = parse(arguments)
    if args.plugin:
        from keysieve.contracts.registry import add_plugin_files

        add_plugin_files(args.plugin)
    return int(command.run(args))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command; gives 0, or 1 if it or a job failed. If it is stopped, exits with 130."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # File names need not be valid text.
    # Looking for cycles among the libraries' many objects would take much of a short command.
    gc.set_threshold(50_000)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _dispatch(sys.argv[1:] if arguments is None else arguments)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (KeysieveError, OSError) as error:
        print(f"Error: {explained(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. Finished runs are whole, and the cache keeps the rest.", file=sys.stderr)
        with suppress(OSError):
            sys.stdout.flush()
        # A thread that was interrupted as it started would keep an ordinary exit waiting for ever.
        os._exit(130)
    finally:
        signal.signal(signal.SIGTERM, previous)
