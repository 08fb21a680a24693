"""Check plugins against their contracts. With no name, checks all that are not built in.

examples:
  keysieve check-plugin spread
  keysieve check-plugin spread selector.cells=2 --detector orb
  keysieve check-plugin --plugin mine.py
"""

import sys
import traceback
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from keysieve.contracts.plugin import Plugin
from keysieve.contracts.registry import KINDS, registry, task_named
from keysieve.core.errors import KeysieveError, suggestion
from keysieve.core.options import build_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="NAME | KIND=NAME | KIND.OPTION=VALUE")
    parser.add_argument(
        "--detector",
        default="fast_sift",
        metavar="NAME",
        help="gives the features (default: fast_sift)",
    )
    parser.add_argument(
        "--task", metavar="NAME", help="a selector's task (default: the one for image pairs)"
    )


def _named(word: str) -> list[type[Plugin]]:
    found = registry()
    kind, _, name = word.rpartition("=")
    if kind in KINDS:
        return [found.find(kind, name)]
    if classes := [cls for cls in found.sources if cls.name == word]:
        return classes
    hint = suggestion(word, {cls.name for cls in found.sources})
    raise KeysieveError(f"There is no plugin '{word}'. Install it, or add --plugin FILE. {hint}")


def _plugins(words: Sequence[str]) -> list[Plugin]:
    import yaml

    options: dict[str, dict[str, object]] = {}
    classes = []
    for word in words:
        key, equals, value = word.partition("=")
        kind, dot, name = key.partition(".")
        if not (equals and dot):
            classes += _named(word)
            continue
        try:  # Other values stay text, which the option's type then converts.
            is_yaml = value == "null" or value.startswith(("[", "{"))
            options.setdefault(kind, {})[name] = yaml.safe_load(value) if is_yaml else value
        except yaml.YAMLError as error:
            raise KeysieveError(f"{word} is not a valid list or mapping.") from error
    classes = classes or [cls for cls in registry().sources if not registry().is_built_in(cls)]
    if not classes:
        raise KeysieveError("There is nothing to check. Install a plugin, or add --plugin FILE.")
    if unused := set(options) - {cls.kind for cls in classes}:
        raise KeysieveError(f"There are options for a {min(unused)}, and none is being checked.")
    return [build_options(cls, options.get(cls.kind, {}), f"{cls.kind}.") for cls in classes]


def run(args: Namespace) -> int:
    from keysieve.authoring.checking import ContractError, checks

    for failure in registry().failures:
        print(failure, file=sys.stderr)
    registry().find("detector", args.detector)
    task = task_named(args.task).name
    has_failed = bool(registry().failures) and not args.words
    for plugin in _plugins(args.words):
        print(f"{plugin.kind}={plugin.name}")
        try:
            for check in checks(plugin, args.detector, task):
                print(f"  ok      {check}", flush=True)
        except ContractError as error:
            has_failed = True
            print(f"  FAILED  {error}", flush=True)
            if not isinstance(error.__cause__, KeysieveError):
                traceback.print_exception(error.__cause__, limit=-2)
    return int(has_failed)
