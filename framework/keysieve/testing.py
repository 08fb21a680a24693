"""Checks for plugin authors to call from pytest."""

from keysieve.authoring.checking import ContractError, checks
from keysieve.contracts.plugin import Plugin
from keysieve.contracts.registry import task_named

__all__ = ["ContractError", "check_plugin"]


def check_plugin(
    plugin: Plugin | type[Plugin], *, detector: str = "fast_sift", task: str | None = None
) -> list[str]:
    """Check a plugin of any kind against its contract, and name the checks that it passed.

    Args:
        plugin: An instance, or a class to check with its default options.
        detector: The detector whose features a selector, matcher or encoder is given.
        task: The task that a selector is set up for. Unset: the one for image pairs.

    Raises:
        ContractError: At the first check that fails. It is an `AssertionError`.
    """
    return list(checks(plugin, detector, task_named(task).name))
