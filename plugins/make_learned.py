"""Fits `learned` for the built-in SIFTs, and writes the file that ships with it.

python plugins/make_learned.py
"""

from keysieve.api import Photo, training_photographs
from keysieve.compute.threads import using_threads
from keysieve.core.settings import DEFAULT_MAX_SIZE, VocabularySettings
from keysieve.stages.selection import SelectorChain
from keysieve.stages.selector_plan import SelectorPlan
from keysieve.stages.training import Trainer
from keysieve.stages.training_set import TrainingSet
from keysieve.stages.workspace import Workspace
from keysieve_plugins.detectors.sift import FastSift
from keysieve_plugins.selectors.learned import SHIPPED, Learned

if __name__ == "__main__":
    selector, workspace = Learned(source="warps"), Workspace(FastSift(), DEFAULT_MAX_SIZE)
    photos = [Photo(path.name, path) for path in training_photographs()]
    trainer = Trainer(TrainingSet(workspace, photos, ""), VocabularySettings())
    with using_threads(None):
        chain = SelectorChain([trainer.learn(selector)])
    trainer.fitted_on["selector learned"]["on"] = (
        f"embedded photographs, before it was shipped ({', '.join(photo.id for photo in photos)})"
    )
    SelectorPlan([selector]).save(str(SHIPPED), chain, trainer, workspace.features(photos[0]))
