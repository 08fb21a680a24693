"""Finds plugins through pluggy, and builds them from a name and options."""

import os
import sys
import types
from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, is_dataclass
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import pluggy

from keysieve.contracts import hooks
from keysieve.contracts.datasets import Data, Dataset
from keysieve.contracts.detectors import Detector
from keysieve.contracts.encoders import Encoder
from keysieve.contracts.matchers import Matcher
from keysieve.contracts.metrics import Metric
from keysieve.contracts.pairs import MatchingData
from keysieve.contracts.plugin import Plugin
from keysieve.contracts.reducers import Reducer
from keysieve.contracts.selectors import Selector
from keysieve.contracts.tasks import Task
from keysieve.core.errors import KeysieveError, suggestion
from keysieve.core.options import build_options, options_of
from keysieve.storage.fingerprints import class_key
from keysieve.storage.sources import drop_stale_bytecode, home_of

KINDS: dict[str, type[Plugin]] = {
    base.kind: base
    for base in (Dataset, Detector, Selector, Matcher, Encoder, Reducer, Task, Metric)
}
FILES_VARIABLE = "KEYSIEVE_PLUGINS"
"""Lists single-file plugins, like PATH. Being in the environment, it reaches worker processes."""

Kind = TypeVar("Kind", bound=Plugin)


@dataclass
class Registry:
    """Plugin classes by kind and name, and a line for each source that failed to load."""

    classes: dict[str, dict[str, type[Plugin]]] = field(
        default_factory=lambda: {kind: {} for kind in KINDS}
    )
    sources: dict[type[Plugin], str] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def find(self, kind: str, name: str) -> type[Plugin]:
        """The class of a plugin, or an error that lists the known ones."""
        if name not in self.classes[kind]:
            hint = suggestion(name, self.classes[kind])
            raise KeysieveError("\n".join([f"There is no {kind} '{name}'. {hint}", *self.failures]))
        return self.classes[kind][name]

    def is_built_in(self, cls: type[Plugin]) -> bool:
        return self.sources.get(cls) == "keysieve"

    def add(self, source: str, module: object) -> None:
        """Register all that a module's hooks offer, or nothing if any of it is faulty."""
        manager = pluggy.PluginManager("keysieve")
        manager.add_hookspecs(hooks)
        manager.register(module)
        manager.check_pending()
        offered = [
            check_class(cls, base)
            for kind, base in KINDS.items()
            for classes in getattr(manager.hook, f"keysieve_{kind}s")()
            for cls in classes
        ]
        if not offered:
            raise TypeError(
                "it offers no plugin. A lone file needs a dataclass with a `name` that extends a "
                "kind such as Selector; a package needs a hook that returns it"
            )
        for cls in offered:
            rival = self.classes[cls.kind].setdefault(cls.name, cls)
            if rival is not cls:
                raise NameClash(
                    f"Two plugins claim {cls.kind} '{cls.name}': {rival.__qualname__} from "
                    f"{self.sources[rival]}, and {cls.__qualname__} from {source}. "
                    "Rename or uninstall one."
                )
            self.sources[cls] = source


class NameClash(KeysieveError):
    """Two plugins claim one name, so neither can be trusted to be the one that was meant."""


def check_class(cls: type[Plugin], base: type[Plugin] = Plugin) -> type[Plugin]:
    """`cls`, if it can serve as a plugin; else a `TypeError` that says why not."""
    if not (isinstance(cls, type) and issubclass(cls, base) and is_dataclass(cls)):
        raise TypeError(f"{cls!r} must be a dataclass that extends keysieve.api.{base.__name__}")
    if not str(getattr(cls, "name", "")).replace("-", "_").isidentifier():
        raise TypeError(f"{cls.__name__} needs a name of letters, digits and underscores")
    if "name" in options_of(cls()):
        raise TypeError(f"{cls.__name__}.name must be a ClassVar, not a field")
    if issubclass(cls, Task) and not (
        hasattr(cls, "primary") and issubclass(getattr(cls, "data", object), Data)
    ):
        raise TypeError(f"{cls.__name__} needs `data`, such as MatchingData, and `primary`")
    if issubclass(cls, Metric) and (not cls.tasks or isinstance(cls.tasks, str)):
        raise TypeError(
            f"{cls.__name__} needs `tasks`, a tuple of the names of the tasks it scores"
        )
    if any(isinstance(value, Field) for value in vars(cls).values()):
        raise TypeError(f"{cls.__name__} has options of its own, so it needs @dataclass too")
    return cls


def _import_file(path: Path) -> types.ModuleType:
    """Import a lone file under its own name, from its source and never from stale bytecode."""
    loaded = sys.modules.get(path.stem)
    if loaded is not None and getattr(loaded, "__file__", None) != str(path):
        raise ImportError(f"a module named '{path.stem}' is already in use; rename the file")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    drop_stale_bytecode(path)
    module = sys.modules[path.stem] = types.ModuleType(path.stem)
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    if not any(name.startswith("keysieve_") for name in vars(module)):
        # Without hooks, a lone file offers every plugin class that it defines.
        own = [
            value
            for value in vars(module).values()
            if isinstance(value, type) and value.__module__ == path.stem and hasattr(value, "name")
        ]
        for kind, base in KINDS.items():
            offer = [cls for cls in own if issubclass(cls, base)]
            setattr(module, f"keysieve_{kind}s", hooks.hookimpl(lambda offer=offer: offer))
    return module


def _import_package(point: EntryPoint) -> object:
    top = point.module.partition(".")[0]
    if _source(point) != "keysieve" and (spec := find_spec(top)) and spec.origin:
        drop_stale_bytecode(home_of(top, Path(spec.origin)))
    return point.load()


def _source(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.name


@cache
def _discover(files: str) -> Registry:
    found = Registry()
    loaders: list[tuple[str, Any]] = [
        (_source(point), partial(_import_package, point))
        for point in entry_points(group="keysieve")
    ]
    for file in dict.fromkeys(filter(None, files.split(os.pathsep))):
        loaders.append((file, lambda file=file: _import_file(Path(file).expanduser().resolve())))
    for source, load in loaders:
        try:
            found.add(source, load())
        except NameClash:
            raise
        except (Exception, SystemExit) as error:
            found.failures.append(
                f"Plugin {source} failed to load: {type(error).__name__}: {error}"
            )
    for cls in found.sources:
        if not found.is_built_in(cls):
            class_key(cls)  # Notes its files as they were when it was imported.
    return found


def registry() -> Registry:
    """The installed plugins, and those in the files that `KEYSIEVE_PLUGINS` lists."""
    return _discover(os.environ.get(FILES_VARIABLE, ""))


def add_plugin_files(files: Sequence[Path]) -> None:
    """Offer single-file plugins to this process and to those it starts."""
    for file in files:
        if not file.expanduser().is_file():
            raise KeysieveError(f"The plugin file {file} does not exist.")
        listed = [os.environ.get(FILES_VARIABLE), str(file.expanduser().resolve())]
        os.environ[FILES_VARIABLE] = os.pathsep.join(filter(None, listed))


def make_plugin(
    base: type[Kind] | Any, name: str, options: Mapping[str, Any] | None = None, label: str = ""
) -> Kind:
    """Build the plugin called `name` of the kind `base`, checking its options' names and types."""
    cls = registry().find(base.kind, name)
    plugin: Kind = build_options(cls, options or {}, f"{label or base.kind}.")
    return plugin


def describe(plugin: Plugin) -> dict[str, Any]:
    """A plugin's name and options as JSON values, from which `rebuild` makes it again."""
    return {"name": plugin.name, **options_of(plugin)}


def rebuild(base: type[Kind] | Any, description: Mapping[str, Any], label: str = "") -> Kind:
    """The inverse of `describe`."""
    options = dict(description)
    return make_plugin(base, options.pop("name", ""), options, label)


def usual_task(data: type[Data]) -> Task:
    """The task that scores this type of data when a run names none."""
    tasks: Any = registry().classes["task"].values()
    fitting: list[type[Task]] = [cls for cls in tasks if issubclass(data, cls.data)]
    usual = [cls for cls in fitting if cls.is_usual] or fitting
    if len(usual) != 1:
        names = ", ".join(cls.name for cls in fitting) or "none is installed"
        raise KeysieveError(f"Choose a task for {data.__name__} with task=NAME: {names}.")
    return usual[0]()


def metrics_of(task: Task) -> list[Metric]:
    """Every metric that scores a task, with its default options."""
    found = registry()
    metrics: Any = found.classes["metric"].values()
    borrowed = [found.find("metric", name) for name in task.metrics]
    return [cls() for cls in metrics if task.name in cls.tasks or cls in borrowed]


def task_named(name: str | None) -> Task:
    """The task of that name, or else the usual one for image pairs."""
    task: Task = usual_task(MatchingData) if name is None else make_plugin(Task, name)
    return task
