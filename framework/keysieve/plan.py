"""A run's plugins and settings, built from plain values and checked against each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from keysieve.contracts.context import Fittable, Task
from keysieve.contracts.datasets import Dataset
from keysieve.contracts.detectors import Detector, StoredDetector
from keysieve.contracts.encoders import Encoder, VectorEncoder
from keysieve.contracts.matchers import Matcher
from keysieve.contracts.reducers import Reducer
from keysieve.contracts.selectors import Selector
from keysieve.errors import KeysieveError
from keysieve.features import Features
from keysieve.fingerprints import framework_key, look_again, path_key, plugin_key
from keysieve.keys import joined
from keysieve.options import build_options, options_of
from keysieve.registry import describe, make_plugin, rebuild
from keysieve.settings import Settings
from keysieve.stages.saved import SavedSieve
from keysieve.stages.selection import effective_budget

SELECTOR_SLOTS = ("selector", "then", "last")
DEFAULT_PLUGINS = {
    "dataset": "warped",
    "detector": "sift",
    "selector": "all",
    "matcher": "exact",
    "encoder": "rootsift",
    "reducer": "none",
}


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything that a run does."""

    settings: Settings
    dataset: Dataset
    detector: Detector
    selectors: Sequence[Selector]
    matcher: Matcher
    encoder: Encoder
    reducer: Reducer
    controls: Mapping[str, Selector]
    saved: SavedSieve | None = None
    task: Task | None = None

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Build from nested plain values, in which each plugin is a mapping with a "name"."""
        look_again()
        values = dict(config)
        groups = {}
        for slot in dict.fromkeys([*DEFAULT_PLUGINS, *SELECTOR_SLOTS]):
            if given := values.pop(slot, None) or DEFAULT_PLUGINS.get(slot):
                groups[slot] = given if isinstance(given, Mapping) else {"name": str(given)}
        settings: Settings = build_options(Settings, values, "", others=DEFAULT_PLUGINS)
        slots = [slot for slot in SELECTOR_SLOTS if slot in groups]
        selectors: list[Selector] = [rebuild(Selector, groups[slot], slot) for slot in slots]
        saved = None
        if settings.load_selector is not None:
            saved = SavedSieve.load(Path(settings.load_selector).expanduser())
            given, stored = ([*map(describe, s)] for s in (selectors, saved.sieve.selectors))
            if given not in (stored, [{"name": DEFAULT_PLUGINS["selector"]}]):
                raise KeysieveError("load_selector replaces the selector; leave `selector` out.")
            selectors = saved.sieve.selectors
        return cls(
            settings,
            rebuild(Dataset, groups["dataset"]),
            rebuild(Detector, groups["detector"]),
            selectors,
            rebuild(Matcher, groups["matcher"]),
            rebuild(Encoder, groups["encoder"]),
            rebuild(Reducer, groups["reducer"]),
            {name: make_plugin(Selector, name) for name in settings.controls},
            saved,
        )

    def plugins(self) -> dict[str, Any]:
        """The plugin of each slot, or None if it is empty or the task has no use for it."""
        plugins: dict[str, Any] = {"dataset": self.dataset, "detector": self.detector}
        plugins |= dict(zip(SELECTOR_SLOTS, [*self.selectors, None, None], strict=False))
        plugins["matcher"] = None if self.task == "retrieval" else self.matcher
        plugins["encoder"] = None if self.task == "matching" else self.encoder
        plugins["reducer"] = None if self.task == "matching" else self.reducer
        return plugins

    def config(self) -> dict[str, Any]:
        """The inverse of `from_config`."""
        described = {slot: plugin and describe(plugin) for slot, plugin in self.plugins().items()}
        return described | options_of(self.settings)

    def code(self) -> dict[str, str]:
        """Digests of the code and the files behind each slot, which its options don't show."""
        slots = {slot: p for slot, p in self.plugins().items() if p and slot != "dataset"}
        keys = {slot: plugin_key(plugin) for slot, plugin in slots.items()}
        if self.saved is not None:
            keys["selector"] = self.saved.sieve.key
        return keys | {
            "controls": joined(*map(plugin_key, self.controls.values())),
            "vocabulary": path_key(self.settings.vocabulary.train or ""),
            "keysieve": framework_key(),
        }

    @property
    def thins(self) -> bool:
        """Whether any point may be dropped."""
        return self.settings.budget is not None or any(s.name != "all" for s in self.selectors)

    def for_task(self, task: Task) -> Self:
        """This plan with the task's defaults filled in, or an error if it can't do the task."""
        selectors = [selector.for_task(task) for selector in self.selectors]
        budget = effective_budget(self.settings.budget, selectors)
        plan = replace(
            self,
            task=task,
            selectors=selectors,
            settings=replace(self.settings, budget=budget),
            encoder=self.encoder.for_task(task),
            controls={name: control.for_task(task) for name, control in self.controls.items()},
        )
        (plan._check_matching if task == "matching" else plan._check_retrieval)()
        return plan

    def _refuse_changed(self, slot: str, reason: str) -> None:
        plugin = getattr(self, slot)
        if plugin != make_plugin(plugin, DEFAULT_PLUGINS[slot]):
            raise KeysieveError(f"{slot}={plugin.name} would have no effect: {reason}")

    def _check_matching(self) -> None:
        reason = f"dataset={self.dataset.name} is for matching, and it applies only to retrieval."
        self._refuse_changed("encoder", reason)
        self._refuse_changed("reducer", reason)
        for name in ("rerank", "save_rankings"):
            if getattr(self.settings, name):
                raise KeysieveError(f"{name} would have no effect: {reason}")
        self._refuse_weights("matching")

    def _check_retrieval(self) -> None:
        reason = f"dataset={self.dataset.name} is for retrieval, and it applies only to matching."
        self._refuse_changed("matcher", reason)
        encoder = f"encoder={self.encoder.name}"
        if not self.reducer.is_identity and not isinstance(self.encoder, VectorEncoder):
            raise KeysieveError(
                f"reducer={self.reducer.name} needs one vector per image, which {encoder} does "
                "not give. Use reducer=none, or an encoder such as rootsift or vlad."
            )
        if not self.encoder.uses_keypoints() and (self.thins or self.settings.rerank):
            raise KeysieveError(
                f"{encoder}, as it is set, ignores keypoints, so a selector, a budget or rerank "
                "would have no effect. Use selector=all, or let the encoder use keypoints "
                "(for cnn: encoder.pool=keypoints)."
            )
        if not self.encoder.uses_weights():
            self._refuse_weights(encoder)

    def _refuse_weights(self, consumer: str) -> None:
        for selector in self.selectors:
            if selector.gives_weights():
                raise KeysieveError(
                    f"selector={selector.name} gives weights, which {consumer} would ignore. "
                    "Turn them off, or use retrieval with encoder=bow or rootsift."
                )

    def fittables(self) -> list[Fittable]:
        """The selectors and, in retrieval, the encoder."""
        return [*self.selectors, *([self.encoder] if self.task == "retrieval" else [])]

    def check_features(self, sample: Features) -> None:
        """Refuse plugins that can't handle features like these."""
        if self.saved is not None:
            self.saved.check(sample)
        for plugin in self.fittables():
            check_plugin_fits(plugin, self.detector, sample)


def _has_column(features: Features, name: str) -> bool:
    """Programs that have no sizes or scores fill in zeros."""
    column = getattr(features, name)
    return column is not None and (name == "angle" or len(column) < 2 or bool(column.any()))


def check_plugin_fits(plugin: Fittable, detector: Detector | None, sample: Features) -> None:
    """Refuse a plugin that needs what these features or their detector lack."""
    needs, label = plugin.needs(), f"{plugin.kind}={plugin.name}"
    source = "these features" if detector is None else f"the features of detector={detector.name}"
    if lacking := [name for name in needs.columns if not _has_column(sample, name)]:
        raise KeysieveError(
            f"{label} needs each keypoint's {' and '.join(lacking)}; {source} have none."
        )
    if needs.redetection and (detector is None or isinstance(detector, StoredDetector)):
        raise KeysieveError(
            f"{label} needs to detect again in changed images, and {source} were stored."
        )
    try:
        plugin.check(sample)
    except KeysieveError as error:
        raise KeysieveError(f"{label}: {error}") from error
