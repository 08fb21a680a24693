"""What approximate word search and 8-bit RootSIFT do to mAP, with one vocabulary for all.

    python benchmarks/approximations.py DATA SCRATCH

It reuses the cache of `pipeline.py`'s row `cold`, if SCRATCH has it.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import script
from keysieve.api import Photo, Words, photos_in
from keysieve.compute.threads import parallel_map, using_threads
from keysieve.core.settings import VocabularySettings
from keysieve.stages.training import Trainer
from keysieve.stages.training_set import TrainingSet
from keysieve.stages.workspace import Workspace
from keysieve.storage.cache import Cache
from keysieve_plugins.detectors import Sift


def main(data_folder: Path, scratch: Path) -> None:
    photos = photos_in(data_folder / "oxford700/images")
    names = [Path(photo.id).stem for photo in photos]
    truth = list(script.read_truth(data_folder / "oxford700/gt"))
    queries = {query for query, *_ in truth}
    workspace = Workspace(Sift(), 1600, cache=Cache(scratch / "keysieve/cache"))
    others = [photo for photo in photos if Path(photo.id).stem not in queries]
    training = TrainingSet(workspace, others, "photographs")
    vocabulary = Trainer(training, VocabularySettings(script.WORDS)).vocabulary(Words())
    exact = replace(vocabulary, exact=True)

    def words_of(photo: Photo) -> np.ndarray:
        descriptors = workspace.features(photo).descriptors
        nearest = exact.assign(descriptors, 3).ids
        # Rounding moves a distance so little that the nearest word in floats is among these.
        offsets = vocabulary.centres[nearest] - 512 * script.root(descriptors)[:, None]
        in_floats = nearest[np.arange(len(nearest)), (offsets**2).sum(axis=2).argmin(axis=1)]
        return np.stack(
            [nearest[:, 0], workspace.assigned(photo, vocabulary, 1)["ids"][:, 0], in_floats]
        )

    words = list(parallel_map(words_of, photos))
    for row, way in enumerate(("exact, 8-bit", "approximate, 8-bit", "exact, floats")):
        images = [
            {"points": workspace.features(photo).xy, "words": found[row]}
            for photo, found in zip(photos, words, strict=True)
        ]
        score = script.mean_ap(truth, names, images, [slice(None)] * len(images))
        same = np.concatenate([found[row] == found[0] for found in words]).mean()
        print(f"{way}: mAP {score:.4f}; {same:.1%} of words as in the first")


if __name__ == "__main__":
    with using_threads(None):
        main(*map(Path, sys.argv[1:]))
