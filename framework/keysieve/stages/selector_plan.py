"""The selectors that were asked for: checking them, fitting them, and saving the fitted chain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from keysieve.contracts.context import Fittable
from keysieve.contracts.detectors import Detector, StoredDetector
from keysieve.contracts.encoders import Encoder
from keysieve.contracts.plugin import blaming
from keysieve.contracts.selectors import Selector
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features
from keysieve.stages.saved import SavedSelector, descriptor_type
from keysieve.stages.selection import Budget, SelectorChain
from keysieve.stages.training import Trainer

RANKING_BUDGET = 0.25


@dataclass(frozen=True, eq=False)
class SelectorPlan:
    """Selectors to chain and their budget. With `saved`, they are that file's, and fitted."""

    selectors: Sequence[Selector]
    budget: Budget = None
    saved: SavedSelector | None = None

    @property
    def thins(self) -> bool:
        """Whether any point may be dropped."""
        return self.budget is not None or any(s.name != "all" for s in self.selectors)

    def for_task(self, task: str) -> Self:
        """This plan with the task's defaults, and a budget if a selector only ranks."""
        selectors = self.selectors if self.saved else [s.for_task(task) for s in self.selectors]
        needs_budget = self.budget is None and any(s.ranks_only for s in selectors)
        budget = RANKING_BUDGET if needs_budget else self.budget
        return replace(self, selectors=selectors, budget=budget)

    def for_encoder(self, encoder: Encoder) -> Self:
        """This plan with the defaults that suit an encoder."""
        selectors = [selector.for_encoder(encoder) for selector in self.selectors]
        return self if self.saved else replace(self, selectors=selectors)

    def check(self, detector: Detector | None, sample: Features) -> None:
        """Refuse selectors that can't handle features like these."""
        if self.saved is not None and any(s.needs().descriptors for s in self.selectors):
            self.saved.check(sample)
        for selector in self.selectors:
            check_plugin_fits(selector, detector, sample)

    def refuse_weights(self, consumer: str) -> None:
        """Refuse selectors that give weights, which this consumer of their points ignores."""
        for selector in self.selectors:
            if selector.gives_weights():
                raise KeysieveError(
                    f"selector={selector.name} gives weights, which {consumer} would ignore. "
                    "Turn them off, or search with encoder=bow or rootsift."
                )

    def fit(self, trainer: Trainer) -> SelectorChain:
        """The chain, fitted now unless it was saved."""
        if self.saved is not None:
            return self.saved.chain
        return SelectorChain([*map(trainer.fit, self.selectors)])

    def save(self, path: str, chain: SelectorChain, trainer: Trainer, sample: Features) -> None:
        """Write the fitted chain, with what it learnt from."""
        about = trainer.images.workspace.detector.name, descriptor_type(sample), trainer.fitted_on
        saved = self.saved or SavedSelector(chain, *about, trainer.seen_by(chain.stages))
        saved.save(Path(path).expanduser())


def _has_column(features: Features, name: str) -> bool:
    """Programs that have no sizes or scores fill in zeros."""
    column = getattr(features, name)
    return column is not None and (name == "angle" or len(column) < 2 or bool(column.any()))


def check_plugin_fits(plugin: Fittable, detector: Detector | None, sample: Features) -> None:
    """Refuse a plugin that needs what these features or their detector lack."""
    needs, label = plugin.needs(), f"{plugin.kind}={plugin.name}"
    source = "these features" if detector is None else f"the features of detector={detector.name}"
    lacking = [name for name in needs.columns if not _has_column(sample, name)]
    if (needs.descriptors or needs.words) and len(sample) and not sample.descriptors.size:
        lacking.append("descriptor")
    if lacking:
        raise KeysieveError(
            f"{label} needs each keypoint's {' and '.join(lacking)}; {source} have none."
        )
    if needs.redetection and (detector is None or isinstance(detector, StoredDetector)):
        raise KeysieveError(
            f"{label} needs to detect again in changed images, and {source} were stored."
        )
    with blaming(plugin):
        plugin.check(sample)
