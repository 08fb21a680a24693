"""A run's plugins and settings, built from plain values and checked against each other."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from keysieve.contracts.context import Fittable
from keysieve.contracts.datasets import Data, Dataset
from keysieve.contracts.detectors import Detector
from keysieve.contracts.encoders import Encoder
from keysieve.contracts.matchers import Matcher
from keysieve.contracts.metrics import Metric
from keysieve.contracts.reducers import Reducer
from keysieve.contracts.registry import (
    KINDS,
    describe,
    make_plugin,
    metrics_of,
    rebuild,
    registry,
    usual_task,
)
from keysieve.contracts.selectors import Selector
from keysieve.contracts.tasks import Task
from keysieve.core.digests import joined
from keysieve.core.errors import KeysieveError, suggestion
from keysieve.core.features import Features
from keysieve.core.options import build_options, options_of
from keysieve.core.settings import Settings
from keysieve.stages.retriever import check_retrieval
from keysieve.stages.saved import SavedSelector
from keysieve.stages.selector_plan import SelectorPlan, check_plugin_fits
from keysieve.stages.workspace import Workspace
from keysieve.storage.fingerprints import framework_key, look_again, path_key, plugin_key

CHAIN = ("selector", "then", "last")
SLOTS = {
    "dataset": "dataset",
    "task": "task",
    "detector": "detector",
    **dict.fromkeys(CHAIN, "selector"),
    **{kind: kind for kind in ("matcher", "encoder", "reducer", "metric")},
}
"""The kind of plugin that fills each slot of a config."""
DEFAULT_PLUGINS = {
    "dataset": "warped",
    "detector": "fast_sift",
    "selector": "all",
    "matcher": "exact",
    "encoder": "rootsift",
    "reducer": "none",
}
_HONOURED_WITH = {
    "matcher": "matcher",
    **dict.fromkeys(("encoder", "reducer", "rerank"), "encoder"),
    **{name: name for name in ("save_matches", "save_rankings")},
}
"""What a task must list in `uses` for each of these options to have an effect."""


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything that a run does.

    Attributes:
        named_task: The task that was asked for. `for_data` fills in the usual one if none was.
        metric: The metric that was asked to be primary, if any.
        metrics: All that score the task, the primary one included; set by `for_data`.
    """

    settings: Settings
    dataset: Dataset
    detector: Detector
    selection: SelectorPlan
    matcher: Matcher
    encoder: Encoder
    reducer: Reducer
    controls: Mapping[str, Selector]
    named_task: Task | None = None
    metric: Metric | None = None
    metrics: Sequence[Metric] = ()

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Build from nested plain values, in which each plugin is a mapping with a "name"."""
        look_again()
        values, plugins = dict(config), dict[str, Any]()
        for slot, kind in SLOTS.items():
            if given := values.pop(slot, None) or DEFAULT_PLUGINS.get(slot):
                options = dict(given) if isinstance(given, Mapping) else {"name": str(given)}
                plugins[slot] = rebuild(KINDS[kind], options, slot)
        settings: Settings = build_options(Settings, values, "", others=SLOTS)
        selectors = [plugins[slot] for slot in CHAIN if slot in plugins]
        return cls(
            settings,
            plugins["dataset"],
            plugins["detector"],
            _selector_plan(selectors, settings),
            plugins["matcher"].for_detector(plugins["detector"]),
            plugins["encoder"],
            plugins["reducer"],
            {name: make_plugin(Selector, name) for name in settings.controls},
            plugins.get("task"),
            plugins.get("metric"),
        )

    @property
    def task(self) -> Task:
        """The task, once `for_data` has settled it."""
        assert self.named_task is not None
        return self.named_task

    def uses(self, option: str) -> bool:
        """Whether the task honours an option, such as "matcher"."""
        return _HONOURED_WITH.get(option, option) in self.task.uses

    def for_data(self, data: type[Data]) -> Self:
        """This plan with its task, metrics and defaults, or an error if they don't fit."""
        task = self.named_task or usual_task(data)
        if not issubclass(data, task.data):
            raise KeysieveError(
                f"task={task.name} scores {task.data.__name__}, and dataset={self.dataset.name} "
                f"gives {data.__name__}. Choose another dataset or task."
            )
        selection = self.selection.for_task(task.name)
        if "encoder" in task.uses:
            selection = selection.for_encoder(self.encoder)
        plan = replace(
            self,
            named_task=task,
            metrics=_metrics(task, self.metric),
            selection=selection,
            settings=replace(self.settings, budget=selection.budget),
            matcher=self.matcher.for_task(task.name),
            encoder=self.encoder.for_task(task.name),
            controls={name: control.for_task(task.name) for name, control in self.controls.items()},
        )
        replace(self, named_task=task)._refuse_unused()
        plan._refuse_misfits()
        return plan

    def _refuse_unused(self) -> None:
        for option in (option for option in _HONOURED_WITH if not self.uses(option)):
            if option in DEFAULT_PLUGINS:
                plugin = getattr(self, option)
                is_default = plugin == make_plugin(plugin, DEFAULT_PLUGINS[option])
                given = "" if is_default else f"{option}={plugin.name}"
            else:
                given = option if getattr(self.settings, option) else ""
            if given:
                raise KeysieveError(
                    f"{given} would have no effect: dataset={self.dataset.name} is scored by "
                    f"task={self.task.name}, which doesn't use it."
                )

    def _refuse_misfits(self) -> None:
        for selector in (*self.selection.selectors, *self.controls.values()):
            if selector.needs_partners and not self.task.allows_partners:
                raise KeysieveError(
                    f"selector={selector.name} chooses points by matching the images with each "
                    f"other, so in task={self.task.name} it would have seen the answer. Use a "
                    "selector for single images, or another task."
                )
        if self.uses("encoder"):
            check_retrieval(self.selection, self.encoder, self.reducer, self.settings.rerank)
        else:
            self.selection.refuse_weights(f"task={self.task.name}")

    def plugins(self) -> dict[str, Any]:
        """The plugin of each slot, or None if it is empty, the usual task, or of no use to it."""
        plugins: dict[str, Any] = dict.fromkeys(SLOTS)
        plugins |= {"dataset": self.dataset, "detector": self.detector, "metric": self.metric}
        plugins |= zip(CHAIN, self.selection.selectors, strict=False)
        plugins |= {s: getattr(self, s) for s in ("matcher", "encoder", "reducer") if self.uses(s)}
        is_usual = self.task.is_usual and self.task == type(self.task)()
        return plugins | {"task": None if is_usual else self.task}

    def config(self) -> dict[str, Any]:
        """The inverse of `from_config`."""
        described = {slot: plugin and describe(plugin) for slot, plugin in self.plugins().items()}
        return described | options_of(self.settings)

    def code(self) -> dict[str, str]:
        """Digests of the code and the files behind each slot, which its options don't show."""
        slots = {slot: p for slot, p in self.plugins().items() if p and slot != "dataset"}
        slots |= {
            f"metric {m.name}": m for m in self.metrics if not registry().is_built_in(type(m))
        }
        keys = {slot: plugin_key(plugin) for slot, plugin in slots.items()}
        if self.selection.saved is not None:
            keys["selector"] = self.selection.saved.chain.key
        return keys | {
            "controls": joined(*map(plugin_key, self.controls.values())),
            "vocabulary": path_key(self.settings.vocabulary.train or ""),
            "keysieve": framework_key(),
        }

    def fittables(self) -> list[Fittable]:
        """The selectors, and the encoder if the task uses it."""
        return [*self.selection.selectors, *[self.encoder] * self.uses("encoder")]

    def workspace(self, *, quiet: bool = False) -> AbstractContextManager[Workspace]:
        """The cache and the workers that the settings ask for."""
        plugins = [*self.fittables(), *self.controls.values()]
        return Workspace.open(self.detector, self.settings, plugins, quiet=quiet)

    def check_features(self, sample: Features) -> None:
        """Refuse plugins that can't handle features like these."""
        self.selection.check(self.detector, sample)
        if self.uses("encoder"):
            check_plugin_fits(self.encoder, self.detector, sample)


def _selector_plan(selectors: Sequence[Selector], settings: Settings) -> SelectorPlan:
    if settings.load_selector is None:
        return SelectorPlan(selectors, settings.budget)
    saved = SavedSelector.load(Path(settings.load_selector).expanduser())
    given, stored = ([*map(describe, s)] for s in (selectors, saved.chain.selectors))
    if given not in (stored, [{"name": DEFAULT_PLUGINS["selector"]}]):
        raise KeysieveError("load_selector replaces the selector; leave `selector` out.")
    return SelectorPlan(saved.chain.selectors, settings.budget, saved)


def _metrics(task: Task, primary: Metric | None) -> list[Metric]:
    metrics = {metric.name: metric for metric in metrics_of(task)}
    if primary is None:
        return list(metrics.values())
    if primary.name not in metrics:
        hint = suggestion(primary.name, metrics)
        raise KeysieveError(f"metric={primary.name} doesn't score task={task.name}. {hint}")
    return list((metrics | {primary.name: primary}).values())
