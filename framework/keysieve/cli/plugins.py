"""List the plugins, or show the options of some."""

import shutil
import textwrap
from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a plugin or a kind, to see its options; `settings` for the options of a run",
    )


def _line(label: str, text: str, column: int) -> None:
    width = max(shutil.get_terminal_size((100, 0)).columns, column + 30)
    print(textwrap.fill(f"{label:<{column - 1}} {text}", width, subsequent_indent=" " * column))


def run(args: Namespace) -> int:
    from keysieve.contracts.reference import option_help, summary
    from keysieve.contracts.registry import registry
    from keysieve.core.errors import KeysieveError, suggestion, warn
    from keysieve.core.settings import Settings

    found = registry()
    for failure in found.failures:
        warn(failure)
    known = {"settings", *found.classes, *(n for kind in found.classes.values() for n in kind)}
    wanted = {name if name in known else name.removesuffix("s") for name in args.names}
    if unknown := sorted(wanted - known):
        raise KeysieveError(f"There is no plugin '{unknown[0]}'. {suggestion(unknown[0], known)}")

    for option in option_help(Settings) if "settings" in wanted else ():
        _line(f"{option.name}={option.default}", option.help, 34)
    for kind, classes in found.classes.items():
        shown = [cls for name, cls in classes.items() if not wanted or wanted & {name, kind}]
        if shown:
            print(kind)
        for cls in shown:
            source = "" if found.is_built_in(cls) else f" [{found.sources[cls]}]"
            _line(f"  {cls.name}", summary(cls) + source, 20)
            for option in option_help(cls, f"{kind}.") if wanted else ():
                _line(f"    {option.name}={option.default}", option.help, 38)
    return 0
