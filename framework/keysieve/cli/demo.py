"""Try localization, search and matching on embedded photographs, with no download."""

from argparse import ArgumentParser, Namespace

from keysieve.cli import run as experiment


def add_arguments(parser: ArgumentParser) -> None:
    experiment.add_arguments(parser)
    parser.set_defaults(config_name="demo")


def run(args: Namespace) -> int:
    return experiment.run(args)
