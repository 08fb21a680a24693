"""Builds an index's contents, and adds photographs to them at a cost that follows their number."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from keysieve.apply.folders import ThinnedFolder, thin_folder
from keysieve.apply.index.contents import FEWEST_WORDS, Contents, Entry, Thinner
from keysieve.contracts.detectors import StoredDetector
from keysieve.contracts.encoders import Encoder
from keysieve.contracts.reducers import Reducer
from keysieve.contracts.selectors import Selector
from keysieve.core.digests import digest, random_stream
from keysieve.core.errors import ImageError, KeysieveError
from keysieve.core.settings import Settings, VocabularySettings
from keysieve.images.photos import Photo, View
from keysieve.stages.fitted import Fitted
from keysieve.stages.retriever import Retriever
from keysieve.stages.search_index import build_index, reduce_index, reduction
from keysieve.stages.selection import SelectorChain
from keysieve.stages.selector_plan import SelectorPlan
from keysieve.stages.thinning import Thinning, thin
from keysieve.stages.training import Trainer
from keysieve.stages.training_set import TrainingSet
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import CacheEntry

SELECTOR, BUDGET, ENCODER, RERANK = "useful", 0.25, "asmk", 30
"""What an index uses unless it is told otherwise."""

_PARTNERS = 4  # An image that has more gains little from another.
_CANDIDATES = 10


def stamp_of(photo: Photo) -> list[int]:
    """What changes whenever a photograph's file does."""
    with suppress(OSError):
        if isinstance(photo.source, Path):
            stat = photo.source.stat()
            return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    return []


def located(entry: Entry, photo: Photo, folder: Path | None) -> Entry:
    """The entry with the place of this photograph, whose content it stands for."""
    if not isinstance(photo.source, Path):
        return entry._replace(source="", stamp=[])
    path, stamp = photo.source.absolute(), stamp_of(photo)
    source = None if folder is not None and path == folder / photo.id else str(path)
    return entry._replace(source=source, stamp=stamp if photo.is_unchanged() else [])


def build(
    workspace: Workspace,
    plan: SelectorPlan,
    photos: Sequence[Photo],
    settings: Settings,
    encoder: Encoder,
    reducer: Reducer,
    folder: Path | None,
) -> tuple[Contents, ThinnedFolder]:
    """Fit the selector, the encoder and the reducer on the photographs, and index what is kept."""
    if isinstance(workspace.detector, StoredDetector):
        raise KeysieveError(
            f"detector={workspace.detector.name} reads stored features, so a search could not "
            "detect in a new image. Use a detector that runs here, or add yours as a plugin."
        )
    thinned = thin_folder(workspace, plan, photos, settings, [encoder], FEWEST_WORDS)
    stages = thinned.chain.stages
    retriever = Retriever.fit(thinned.trainer, encoder, reducer, settings.rerank)
    entries, arrays = _encoded(retriever, thinned.thinning, folder), {}
    if not reducer.is_identity:
        index = build_index(
            workspace.ready(encoder), ((entry.code, None) for entry in entries.values())
        )
        rows = np.argsort([entry.key for entry in entries.values()], kind="stable")
        with workspace.runner.progress(f"Fitting {reducer.name}"):
            rng = random_stream(workspace.seed, "reduce")
            arrays = reduce_index(index, workspace.ready(reducer), rows, rng)
        vectors = zip(entries.items(), arrays.pop("codes.vectors"), strict=True)
        entries = {name: entry._replace(code={"vector": row}) for (name, entry), row in vectors}

    is_fitted_here = plan.saved is None
    refitted = [n for n, s in enumerate(stages) if is_fitted_here and s.plugin.compares_images]
    chain = SelectorChain([_models_of(s) if n in refitted else s for n, s in enumerate(stages)])
    points = sum(thinned.thinning.offered)
    thinner = Thinner(chain, plan.budget, refitted, points, uuid.uuid4().hex)
    return Contents(retriever, thinner, CacheEntry.of(arrays), folder, entries), thinned


def _models_of(stage: Fitted[Selector]) -> Fitted[Selector]:
    state = {name: value for name, value in stage.state.items() if name.startswith("model.")}
    return replace(stage, state=CacheEntry.of(state))


def _encoded(retriever: Retriever, thinning: Thinning, folder: Path | None) -> dict[str, Entry]:
    retriever.prepare([kept.view for kept in thinning.kept])
    encoded = retriever.workspace.runner.map("Encoding", retriever.encode, thinning.kept)
    entries = {}
    for kept, count, offered, (code, points) in zip(
        thinning.kept, thinning.counts, thinning.offered, encoded, strict=True
    ):
        photo = kept.view.photo
        entry = Entry(photo.key, detected=offered, kept=count, code=code, points=points)
        entries[photo.id] = located(entry, photo, folder)
    return entries


def with_photos(contents: Contents, workspace: Workspace, photos: Sequence[Photo]) -> Contents:
    """Add readable photographs whose names are free, and thin again the images that they match."""
    thinner, retriever = contents.changeable(), replace(contents.retriever, workspace=workspace)
    renewed, witnesses = _partners(contents, workspace, photos) if thinner.refitted else ([], [])
    images = TrainingSet(workspace, [*photos, *renewed, *witnesses], "new photographs")
    stages = enumerate(thinner.chain.stages)
    chain = SelectorChain([_refit(s, images) if n in thinner.refitted else s for n, s in stages])
    views = [*map(View, [*photos, *renewed])]
    thinning = thin(chain, workspace, views, [thinner.budget] * len(views))
    entries, reducer = dict(contents.entries), workspace.ready(retriever.reducer)
    reduced = None if reducer.is_identity else reduction(contents.arrays, reducer, is_stored=True)
    for name, entry in _encoded(retriever, thinning, contents.folder).items():
        code = reduced(entry.code) if reduced else entry.code
        is_later = name not in entries or entries[name].is_later
        entries[name] = entry._replace(code=code, is_later=is_later)
    return replace(contents, entries=entries)


def _refit(stage: Fitted[Selector], images: TrainingSet) -> Fitted[Selector]:
    fitted = Trainer(images, VocabularySettings(), frozen=stage.vocabularies).learn(stage.plugin)
    state = CacheEntry.of({**fitted.state, **stage.state})
    return replace(fitted, state=state, key=digest(fitted.key, dict(stage.state)))


def _partners(
    contents: Contents, workspace: Workspace, photos: Sequence[Photo]
) -> tuple[list[Photo], list[Photo]]:
    """The indexed images to thin again, and those that only give evidence.

    An image is thinned again only if all its partners take part, so that it loses no evidence.
    """
    if not contents.entries:
        return [], []

    def search(photos: Sequence[Photo]) -> list[list[str]]:
        matches = partial(_matches, contents, workspace)
        return list(workspace.runner.map("Finding partners", matches, photos))

    def read(names: set[str]) -> Mapping[str, Photo]:
        found = workspace.runner.map("Reading", partial(_as_indexed, contents), sorted(names))
        return {photo.id: photo for photo in found if photo is not None}

    near = search(photos)
    few = read({name for names in near if len(names) <= _PARTNERS for name in names})
    theirs = dict(zip(few, search([*few.values()]), strict=True))
    theirs = {name: names for name, names in theirs.items() if len(names) <= _PARTNERS}
    present = read({name for names in [*near, *theirs.values()] for name in names[:_PARTNERS]})
    renewed = [few[name] for name, names in theirs.items() if present.keys() >= set(names)]
    return renewed, [*present.values()]


def _matches(contents: Contents, workspace: Workspace, photo: Photo) -> list[str]:
    """The other images that a photograph matches; if none can be verified, the nearest."""
    order, _, inliers = contents.rank(workspace, View(photo), None, _CANDIDATES)
    rows = order[inliers[order] > 0] if contents.retriever.reranker.plugin.depth else order[:3]
    return [contents.names[row] for row in rows if contents.names[row] != photo.id]


def _as_indexed(contents: Contents, name: str) -> Photo | None:
    """An indexed image, if its file is still there and the same."""
    with suppress(ImageError):
        path = contents.path_of(name)
        if path and (photo := Photo(name, path)).key == contents.entries[name].key:
            return photo
    return None
