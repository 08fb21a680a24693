"""The built-in matchers."""

from keysieve.api import Matcher, hookimpl
from keysieve_plugins.matchers.exact import Exact
from keysieve_plugins.matchers.flann import Flann
from keysieve_plugins.matchers.lightglue import LightGlue


@hookimpl
def keysieve_matchers() -> list[type[Matcher]]:
    return [Exact, Flann, LightGlue]
