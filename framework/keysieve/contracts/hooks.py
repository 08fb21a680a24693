"""One hook for each kind of plugin. Each returns the classes that a package offers."""

from collections.abc import Iterable

import pluggy

hookspec = pluggy.HookspecMarker("keysieve")
hookimpl = pluggy.HookimplMarker("keysieve")
"""Marks a function `keysieve_<kind>s` that returns a package's plugin classes of that kind."""
"""Marks a package's hook, such as `keysieve_selectors`, which returns its plugin classes."""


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


@hookspec
def keysieve_tasks() -> Iterable[type]:
    """Return subclasses of `Task`."""
    return ()


@hookspec
def keysieve_metrics() -> Iterable[type]:
    """Return subclasses of `Metric`."""
    return ()
