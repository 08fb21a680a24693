"""Experiment files: the presets, users' own, and the config saved with every run."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from keysieve.contracts.registry import registry
from keysieve.core.errors import KeysieveError, suggestion
from keysieve.core.options import options_of
from keysieve.core.settings import Settings
from keysieve.core.texts import read_text
from keysieve.experiments.overrides import Override, group_of, is_text, parse_override
from keysieve.runs.plan import DEFAULT_PLUGINS, SLOTS
from keysieve.runs.results import flatten

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
"""Inside the package in a wheel; beside it in a checkout."""

_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\[[^]]*]|\S)+""")


@dataclass
class Experiment:
    """What an experiment file says.

    Attributes:
        plugins: The plugin that it chooses for each slot.
        values: Its other keys, plugins' options among them.
        defaults: Entries of its Hydra defaults list that choose no plugin, such as a launcher.
        sweeps: Lists of overrides, each of which is run as a sweep of its own.
        search_space: Its `hydra.sweeper.params`, which every sweep has.
    """

    plugins: dict[str, str] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    defaults: list[Any] = field(default_factory=list)
    sweeps: list[list[Override]] = field(default_factory=list)
    search_space: list[Override] = field(default_factory=list)

    @property
    def is_sweep(self) -> bool:
        """Whether it runs as a sweep without `-m`."""
        hydra = self.values.get("hydra") or {}
        return bool(self.sweeps) or "sweeper" in hydra or hydra.get("mode") == "MULTIRUN"

    @property
    def chosen(self) -> dict[str, str]:
        """The plugin of every slot that has one."""
        return DEFAULT_PLUGINS | self.plugins

    def node(self, overrides: Sequence[Override]) -> dict[str, Any]:
        """The config for Hydra, less the options of plugins that `overrides` replace."""
        values = dict(self.values)
        for override in overrides:
            slot = override.slot
            if slot in self.plugins and slot in values and override.values != [self.plugins[slot]]:
                options = values.pop(slot)
                if slot == "dataset":  # Its options, such as the root, mean the same in each.
                    known = [options_of(registry().find(slot, name)()) for name in override.values]
                    values[slot] = {k: v for k, v in options.items() if all(k in o for o in known)}
        choices = [{f"override /{group_of(slot)}": name} for slot, name in self.plugins.items()]
        return {"defaults": [*self.defaults, *choices], **values}


def presets() -> dict[str, Path]:
    """The experiments that ship with keysieve, by name."""
    return {path.stem: path for path in sorted((CONF / "experiment").glob("*.yaml"))}


def experiment_names(folders: Sequence[Path]) -> set[str]:
    """The names of the presets, and of the experiment files in `folders`."""
    files = (
        f
        for folder in folders
        for part in ("experiment", ".")
        for f in (folder / part).glob("*.y*ml")
    )
    return {*presets(), *(file.stem for file in files)}


def find_experiment(name: str, folders: Sequence[Path] = ()) -> Path:
    """The file for `experiment=NAME`: a path, a file in one of `folders`, or a preset."""
    path = Path(name).expanduser()
    inside = [folder / part / name for folder in folders for part in ("experiment", ".")]
    named = [Path(f"{stem}{suffix}") for stem in inside for suffix in (".yaml", ".yml", "")]
    for candidate in (*([path] if path.suffix else []), *named, presets().get(name, path)):
        if candidate.is_file():
            return candidate
    if path.suffix or len(path.parts) > 1:
        raise KeysieveError(f"The experiment file {name} does not exist.")
    raise KeysieveError(f"There is no experiment '{name}'. {suggestion(name, presets())}")


def read_experiment(path: Path) -> Experiment:
    """Read a file in which a plugin is a name, a mapping with a "name", or in `defaults`."""
    text = read_text(path)
    try:
        values = OmegaConf.to_container(OmegaConf.load(io.StringIO(text)))
        if not values or not isinstance(values, dict):
            raise KeysieveError("it must hold `key: value` lines")
        return _experiment(_as_typed(values, yaml.load(text, yaml.BaseLoader), ""))
    except (yaml.YAMLError, OmegaConfBaseException, OSError, KeysieveError) as error:
        raise KeysieveError(f"{path}: {error}") from error


def _normal(key: object) -> str:
    return str(key).strip().lower().replace("selector@", "")


def _as_typed(value: Any, typed: Any, key: str) -> Any:
    """`value` with the text of `typed` in each option that holds text: YAML reads 1.10 as 1.1."""
    if isinstance(value, dict):
        return {
            name: _as_typed(item, typed.get(name), f"{key}.{_normal(name)}".lstrip("."))
            if name in typed
            else item
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [_as_typed(*pair, key) for pair in zip(value, typed, strict=True)]
    return typed if isinstance(value, int | float) and is_text(key) else value


def _known_as(kind: str, name: str) -> str:
    return name if name in registry().classes[kind] else name.strip().lower()


def _nested(given: Mapping[Any, Any]) -> dict[str, Any]:
    """The file's values, with dotted keys unfolded and each plugin as a mapping."""
    values: dict[str, Any] = {}
    known = [*options_of(Settings()), *SLOTS, "defaults", "hydra", "sweeps"]
    for dotted, value in given.items():
        *parents, key = names = _normal(dotted).split(".")
        if names[0] not in known:
            raise KeysieveError(f"there is no option '{dotted}'. {suggestion(names[0], known)}")
        if not parents and key in SLOTS and not isinstance(value, dict):
            if isinstance(value, list):
                raise KeysieveError(f"{key} takes one name. To try several, use `sweeps`.")
            value = {} if value is None else {"name": value}
        holder = values
        for parent in parents:
            if not isinstance(holder := holder.setdefault(parent, {}), dict):
                raise KeysieveError(f"{parent} has a value, so there is no option '{dotted}'.")
        both = isinstance(value, dict) and isinstance(holder.get(key), dict)
        holder[key] = holder[key] | value if both else value
    return values


def _sweeps(given: object) -> list[list[Override]]:
    lines = given.splitlines() if isinstance(given, str) else given or []
    if not isinstance(lines, list) or not all(isinstance(line, str | list) for line in lines):
        raise KeysieveError(
            "`sweeps` must list lines of overrides, as in `- selector=anms budget=0.1,0.25`"
        )
    words = (line if isinstance(line, list) else _WORD.findall(line) for line in lines)
    return [[parse_override(str(word)) for word in line] for line in words if line]


def _experiment(given: Mapping[Any, Any]) -> Experiment:
    experiment = Experiment(values=_nested(given))
    defaults = experiment.values.pop("defaults", None) or []
    for entry in defaults if isinstance(defaults, list) else [defaults]:
        group, name = next(iter(entry.items())) if isinstance(entry, dict) else (entry, None)
        slot = str(group).removeprefix("override ").strip(" /").rpartition("@")[2]
        if slot in SLOTS:
            experiment.values.setdefault(slot, {}).setdefault("name", name)
        elif slot not in ("_self_", "config"):
            is_hydras = re.fullmatch(r"(?:override )? */?(hydra/.*)", str(group))
            experiment.defaults.append({f"override /{is_hydras[1]}": name} if is_hydras else entry)
    for slot, kind in SLOTS.items():
        options = experiment.values.pop(slot, {})
        if (name := options.pop("name", None)) is not None:
            experiment.plugins[slot] = registry().find(kind, _known_as(kind, str(name))).name
        if options:
            experiment.values[slot] = options
    experiment.sweeps = _sweeps(experiment.values.pop("sweeps", None))
    experiment.search_space = _search_space(experiment.values.get("hydra") or {})
    return experiment


def _search_space(hydra: Any) -> list[Override]:
    """Take `params` out of Hydra's settings, to be checked and passed as other overrides are."""
    try:
        params = hydra.get("sweeper", {}).pop("params", None) or {}
        return [parse_override(f"{key}={value}") for key, value in flatten(params).items()]
    except AttributeError:
        raise KeysieveError("`hydra.sweeper.params` must hold `option: values` lines") from None
