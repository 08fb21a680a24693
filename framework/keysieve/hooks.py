"""The six hooks. They only register: each returns the plugin classes that a package offers."""

from collections.abc import Iterable

import pluggy

hookspec = pluggy.HookspecMarker("keysieve")
hookimpl = pluggy.HookimplMarker("keysieve")


@hookspec
def keysieve_datasets() -> Iterable[type]:
    """Return subclasses of `Dataset`."""
    return ()


@hookspec
def keysieve_detectors() -> Iterable[type]:
    """Return subclasses of `Detector`."""
    return ()


@hookspec
def keysieve_selectors() -> Iterable[type]:
    """Return subclasses of `Selector`."""
    return ()


@hookspec
def keysieve_matchers() -> Iterable[type]:
    """Return subclasses of `Matcher`."""
    return ()


@hookspec
def keysieve_encoders() -> Iterable[type]:
    """Return subclasses of `Encoder`."""
    return ()


@hookspec
def keysieve_reducers() -> Iterable[type]:
    """Return subclasses of `Reducer`."""
    return ()
