"""Download and unpack a public dataset."""

import argparse
import shlex
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from keysieve.cli.downloads import SETS, fetch_part, is_fetched
from keysieve.core.errors import KeysieveError, suggestion


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("name", metavar="NAME", help=f"one of {', '.join(SETS)}")
    parser.add_argument(
        "--to",
        type=Path,
        default=Path("data"),
        metavar="DIR",
        help="the set gets a folder of its own in DIR (default: data)",
    )
    parser.add_argument(
        "--mirror", metavar="URL", help="take each file from URL/<file name>, not from its authors"
    )


def run(args: argparse.Namespace) -> int:
    """Show the set's terms, fetch the parts that aren't there yet, and say how to use it."""
    name = args.name.lower()
    if name not in SETS:
        raise KeysieveError(
            f"There is no download for '{args.name}'. {suggestion(name, SETS)} For another set, "
            "unpack its authors' archives and pass the folder as dataset.root."
        )
    public, console = SETS[name], Console(markup=False, highlight=False, emoji=False)
    root = args.to.expanduser() / public.folder
    console.print(f"Credit: {public.credit}\nTerms: {public.terms}\n", soft_wrap=True)
    label = TextColumn("{task.description}")
    for part in public.parts:
        if is_fetched(part, root):
            console.print(f"{root / part.folder} is already there; left as it is.", soft_wrap=True)
            continue
        with Progress(
            label, BarColumn(), DownloadColumn(), TimeRemainingColumn(), console=console
        ) as bars:
            fetch_part(part, root, mirror=args.mirror, progress=_Bar(bars, part.file_name))
    command = shlex.join(["keysieve", f"dataset={name}", f"dataset.root={root}"])
    console.print(f"\nReady. Run:\n  {command}", soft_wrap=True)
    return 0


class _Bar:
    """A rich progress bar behind the interface that pooch expects."""

    def __init__(self, bars: Progress, description: str) -> None:
        self.total = 0
        self._bars, self._task = bars, bars.add_task(description, total=None)

    def update(self, count: int) -> None:
        self._bars.update(self._task, advance=count, total=self.total or None)

    def reset(self) -> None:
        self._bars.reset(self._task)

    def close(self) -> None:
        self._bars.refresh()
