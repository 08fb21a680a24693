"""Detects and selects in a plain folder of photographs, for `keysieve select` and `index`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from keysieve.contracts.context import Fittable
from keysieve.contracts.detectors import TwoStepDetector
from keysieve.core.arrays import Array
from keysieve.core.errors import KeysieveError
from keysieve.core.features import Features
from keysieve.core.settings import Settings
from keysieve.images.photos import Photo, View, photos_in
from keysieve.stages.detection import detect_all, readable_only
from keysieve.stages.selection import SelectorChain, cut, selects_bare
from keysieve.stages.selector_plan import SelectorPlan, check_plugin_fits
from keysieve.stages.thinning import KeptPoints, Thinning, kept_features, thin
from keysieve.stages.training import Trainer
from keysieve.stages.training_set import TrainingSet
from keysieve.stages.workspace import Workspace


@dataclass(frozen=True, eq=False)
class ThinnedFolder:
    """The readable photographs of a folder, and what a selector kept of them."""

    workspace: Workspace
    plan: SelectorPlan
    photos: Sequence[Photo]
    trainer: Trainer
    chain: SelectorChain
    thinning: Thinning

    def best_first(self, photo: Photo) -> tuple[Array, Array | None]:
        """The rows that are kept of one photograph's features, and their weights."""
        return cut(self.chain.ranked(self.workspace, View(photo)), self.plan.budget)

    def features(self, photo: Photo, rows: Array) -> Features:
        """What `best_first` keeps, described and in the photograph's original pixels."""
        return kept_features(self.workspace, KeptPoints(View(photo), rows))

    def save_selector(self, path: str | None) -> None:
        """Write the fitted selector, if there is a path for it."""
        if path is not None:
            self.plan.save(path, self.chain, self.trainer, self.workspace.features(self.photos[0]))

    def summary(self) -> str:
        """What was kept, in one line."""
        kept, offered = sum(self.thinning.counts), sum(self.thinning.offered)
        chain = "+".join(selector.name for selector in self.chain.selectors)
        return (
            f"{chain} kept {kept:,} of {offered:,} {self.workspace.detector.name} keypoints "
            f"({kept / max(offered, 1):.1%}) in {len(self.photos):,} image(s)."
        )


def list_photos(folder: Path) -> list[Photo]:
    """The images below `folder`, of which there must be some."""
    if not (photos := photos_in(folder)):
        raise KeysieveError(f"{folder} holds no images. Name a folder of photographs.")
    return photos


def thin_folder(
    workspace: Workspace,
    plan: SelectorPlan,
    photos: Sequence[Photo],
    settings: Settings,
    others: Sequence[Fittable] = (),
    fewest_words: int = 1,
) -> ThinnedFolder:
    """Detect, fit the selector on the photographs unless it is a saved one, and select.

    The selectors, and `others` such as an encoder, may refuse the first image's features. Where
    nothing needs the descriptors of dropped points, they are never made.
    """
    is_two_step = isinstance(workspace.detector, TwoStepDetector)
    if is_two_step and plan.thins and not others and selects_bare(plan.selectors):
        workspace = replace(workspace, is_bare=True)
    work = partial(_thin_folder, workspace, plan, settings, others, fewest_words)
    return readable_only(work, workspace, photos, may_skip=settings.skip_unreadable)


def _thin_folder(
    workspace: Workspace,
    plan: SelectorPlan,
    settings: Settings,
    others: Sequence[Fittable],
    fewest_words: int,
    photos: Sequence[Photo],
) -> ThinnedFolder:
    sample = workspace.features(photos[0])
    plan.check(workspace.detector, sample)
    for plugin in others:
        check_plugin_fits(plugin, workspace.detector, sample)
    if not workspace.is_bare:  # Else each image is located, thinned and described in one go.
        detect_all(workspace, photos)
    images = TrainingSet(workspace, photos, "photographs of the folder")
    trainer = Trainer(images, settings.vocabulary, fewest_words=fewest_words)
    chain = replace(plan.fit(trainer), budget=plan.budget if workspace.is_bare else None)
    thinning = thin(chain, workspace, [*map(View, photos)], [plan.budget] * len(photos))
    return ThinnedFolder(workspace, plan, photos, trainer, chain, thinning)
