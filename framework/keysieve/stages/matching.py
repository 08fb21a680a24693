"""Matches the kept features of two images, behind the cache."""

from collections.abc import Callable

from keysieve.contracts.matchers import ImageMatcher, Matcher, checked_matches
from keysieve.contracts.plugin import blaming
from keysieve.core.arrays import Record
from keysieve.core.digests import joined, random_stream
from keysieve.stages.thinning import KeptPoints, kept_features, kept_key
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import CacheEntry


def matching_work(
    workspace: Workspace, matcher: Matcher, reference: KeptPoints, target: KeptPoints, repeat: int
) -> Callable[[], Record]:
    """A function that runs the matcher, and gives the matches' "indices" and "confidences"."""
    ours, theirs = kept_features(workspace, reference), kept_features(workspace, target)
    first, second, ready = reference.view.photo, target.view.photo, workspace.ready(matcher)

    def match() -> Record:
        rng = random_stream(workspace.seed, first.key, second.key, f"match {repeat}")
        with blaming(matcher, f"{first.id} -> {second.id}"):
            if isinstance(ready, ImageMatcher):
                images = first.load(color=ready.color), second.load(color=ready.color)
                returned = ready.match_images(ours, theirs, images, rng)
            else:
                returned = ready.match(ours, theirs, rng)
            return checked_matches(returned, ours, theirs)._asdict()

    return match


def matched(
    workspace: Workspace, matcher: Matcher, reference: KeptPoints, target: KeptPoints, repeat: int
) -> CacheEntry:
    """What `matching_work` gives. Only a random matcher has another result for each repeat."""
    repeat, code = repeat if matcher.is_random else 0, workspace.key_of(matcher)
    key = joined(code, kept_key(workspace, [reference, target]), f"{workspace.seed} {repeat}")
    if (entry := workspace.cache.find("matches", key)) is not None:
        return entry
    work = matching_work(workspace, matcher, reference, target, repeat)
    has_points = all(len(kept_features(workspace, each)) for each in (reference, target))
    return workspace.cache.get("matches", key, work, workspace.kind(code) if has_points else "")
