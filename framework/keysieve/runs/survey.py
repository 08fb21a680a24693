"""Lets a dataset measure the ground truth that its files lack, the same for every run."""

from dataclasses import replace

from keysieve.contracts.datasets import Data, Dataset
from keysieve.contracts.detectors import Detector
from keysieve.contracts.matchers import Matcher
from keysieve.contracts.registry import make_plugin, usual_task
from keysieve.core.arrays import Record, checked_record
from keysieve.core.digests import digest
from keysieve.core.options import options_of
from keysieve.core.settings import DEFAULT_MAX_SIZE
from keysieve.images.photos import View
from keysieve.runs.context import SplitContext, place_of
from keysieve.runs.plan import DEFAULT_PLUGINS
from keysieve.stages.thinning import KeptPoints
from keysieve.stages.workspace import Workspace
from keysieve.storage.fingerprints import code_key


def completed(dataset: Dataset, data: Data, workspace: Workspace) -> Data:
    """The data with what the dataset's `survey` finds from the default detector's points."""
    if type(dataset).survey is Dataset.survey:
        return data
    detector: Detector = make_plugin(Detector, DEFAULT_PLUGINS["detector"])
    matcher: Matcher = make_plugin(Matcher, DEFAULT_PLUGINS["matcher"])
    workspace = replace(workspace, detector=detector, max_size=DEFAULT_MAX_SIZE, seed=0)
    views = [*map(View, data.photos())]

    def survey() -> Record:
        kept = [KeptPoints(view, None) for view in views]
        places = {place_of(view, is_stored=True): number for number, view in enumerate(views)}
        usual = matcher.for_task(usual_task(type(data)).name)
        context = SplitContext(workspace, data, kept, places, usual)
        return checked_record(dataset.survey(data, context), "survey")

    options = {name: value for name, value in options_of(dataset).items() if name != "root"}
    names = [view.photo.id for view in views]
    key = digest(workspace.key, code_key(type(dataset)), options, data.identity(), names)
    return dataset.complete(data, workspace.cache.get_shared("survey", key, survey))
