"""Write a working plugin package, with its entry point and a test, to edit into your own.

example:
  keysieve new-plugin selector spread
"""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from keysieve.authoring.scaffold import project_name, try_command, write_package
from keysieve.contracts.registry import KINDS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kind", choices=list(KINDS), metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("name", metavar="NAME", help="as it is typed in KIND=NAME")
    parser.add_argument("--to", type=Path, metavar="FOLDER", help="default: keysieve-NAME")


def run(args: Namespace) -> int:
    folder = (args.to or Path(project_name(args.name))).expanduser()
    write_package(args.kind, args.name, folder)
    # pip would look a bare name up on PyPI.
    path = str(folder) if folder.is_absolute() else f"./{folder}"
    print(
        f"Wrote {folder}. Edit {folder / 'src' / f'keysieve_{args.name}' / '__init__.py'}, and:\n"
        f"  pip install -e {shlex.quote(path)}\n"
        f"  keysieve check-plugin {args.name}\n"
        f"  {try_command(args.kind, args.name)}"
    )
    return 0
