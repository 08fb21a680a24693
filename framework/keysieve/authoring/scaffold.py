"""Writes a working plugin package."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template

from keysieve.contracts.registry import registry
from keysieve.core.errors import KeysieveError
from keysieve.core.files import atomically

_TRIES = {
    "dataset": "dataset=$name",
    "detector": "detector=$name",
    "selector": "-m selector=$name selector.cells=4,8 budget=0.1,0.25",
    "matcher": "matcher=$name",
    "encoder": "dataset=views encoder=$name",
    "reducer": "dataset=views reducer=$name",
    "task": "task=$name selector=strongest budget=0.1",
    "metric": "metric=$name selector=anms budget=0.1",
}
"""Arguments that try each kind on the embedded photographs."""


def project_name(name: str) -> str:
    """What pip knows the package by."""
    return f"keysieve-{name.replace('_', '-')}"


def try_command(kind: str, name: str) -> str:
    """A command that runs the new plugin."""
    return f"keysieve {Template(_TRIES[kind]).substitute(name=name)}"


def package_files(kind: str, name: str) -> dict[str, str]:
    """The text of each file, by its path in the package."""
    values = {
        "kind": kind,
        "name": name,
        "project": project_name(name),
        "cls": f"{name}_{kind}".title().replace("_", ""),
        "command": try_command(kind, name),
    }
    templates = {
        "pyproject.toml": "pyproject",
        "README.md": "readme",
        f"src/keysieve_{name}/__init__.py": kind,
        f"tests/test_{name}.py": "test",
    }
    folder = files("keysieve.authoring") / "templates"
    return {
        path: Template((folder / f"{template}.txt").read_text("utf-8")).substitute(values)
        for path, template in templates.items()
    }


def write_package(kind: str, name: str, folder: Path) -> None:
    """Write the package as `folder`, which must be new."""
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
        raise KeysieveError(
            f"'{name}' can't name a plugin. Use lower-case letters, digits and underscores, as in "
            "my_method."
        )
    # The built-in package is keysieve_plugins, and Hydra reads the others as values.
    if name in ("plugins", "null", "true", "false", "inf", "nan", *registry().classes[kind]):
        raise KeysieveError(f"The name '{name}' is taken. Choose another.")
    if folder.exists():
        raise KeysieveError(f"{folder} exists already. Remove it, or name a new folder with --to.")
    with atomically(folder) as partial:
        for path, text in package_files(kind, name).items():
            (partial / path).parent.mkdir(parents=True, exist_ok=True)
            (partial / path).write_text(text, "utf-8")
