"""The built-in matchers."""

from keysieve.api import Matcher, hookimpl
from keysieve_plugins.matchers.exact import Exact
from keysieve_plugins.matchers.flann import Flann


@hookimpl
def keysieve_matchers() -> list[type[Matcher]]:
    return [Exact, Flann]
