"""The selectors that learn: that they do, what from, and that they can be saved."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.neural_network import MLPRegressor

import keysieve
from keysieve import KeysieveError
from keysieve.api import (
    Photo,
    View,
    Vocabulary,
    benchmark_photographs,
    file_digest,
    training_photographs,
)
from keysieve.core.settings import VocabularySettings
from keysieve.stages.saved import SavedSelector
from keysieve.stages.selection import SelectorChain
from keysieve.stages.training import Trainer
from keysieve.stages.training_set import TrainingSet
from keysieve.stages.workspace import KnownFeatures, Workspace
from keysieve_plugins.detectors import FastSift, Orb
from keysieve_plugins.selectors._neighbour_graph import NeighbourGraph
from keysieve_plugins.selectors._network import predict
from keysieve_plugins.selectors._partners import Partners
from keysieve_plugins.selectors._retrieval_value import NEEDED_WORDS
from keysieve_plugins.selectors.learned import SHIPPED, Learned, spread_out
from keysieve_plugins.selectors.useful import Useful, repeats
from runs import photographs, random_features, run, timeless
from users import picture, save, turned


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    for number in (5, 6, 7):
        save(folder / f"{number}.png", picture(number, 260))
    return ["selector=learned", f"selector.train={folder}"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_stored_network_predicts_as_scikit_learn_does():
    cues = np.random.default_rng(0).normal(size=(300, 4))
    network = MLPRegressor(hidden_layer_sizes=(8, 8), random_state=0, learning_rate_init=0.02)
    expected = network.fit(cues, 0.5 + 0.05 * cues[:, 0]).predict(cues)
    state = {"mean": 0, "spread": 1}
    for layer, (weights, biases) in enumerate(
        zip(network.coefs_, network.intercepts_, strict=True)
    ):
        state |= {f"weights{layer}": weights[None], f"biases{layer}": biases[None, None]}
    assert predict(state, cues) == pytest.approx(expected, abs=1e-3)


def test_a_second_point_on_one_spot_goes_last():
    xy = np.array([[0, 0], [0, 0], [4, 0], [50, 50]], np.float32)
    assert spread_out(xy, np.array([0.9, 0.89, 0.8, 0.6]), 10).tolist() == [0, 3, 2, 1]


def test_learning_from_warps_beats_random_on_other_photographs(small, learned, tmp_path):
    result = run(tmp_path, *small["warped"], *learned, "budget=0.2")
    assert result.metrics["match_yield"] > 1.3 * result.controls["random"]["match_yield"]
    assert result.provenance["fitted_on"]["selector learned"]["images"] == 3


def test_photographs_being_scored_are_never_trained_on(small, tmp_path):
    assert not {*map(file_digest, training_photographs())} & {
        *map(file_digest, benchmark_photographs())
    }
    copies = photographs(tmp_path / "copies")
    with pytest.raises(KeysieveError, match="all are being scored"):
        run(tmp_path, *small["warped"], "selector=learned", f"selector.train={copies}")


def test_useful_keeps_what_other_images_confirm():
    shared, own = picture(0, 300), picture(1, 300)
    features = keysieve.detect(np.hstack([shared, own]))
    others = [turned(shared)[0], *(picture(number, 300) for number in (2, 3, 4, 5))]
    collection = [features, *map(keysieve.detect, others)]
    kept = keysieve.select(features, "useful", budget=60, collection=collection)
    assert np.mean(features.xy[:, 0] < 300) < 0.75
    assert (kept.xy[:, 0] < 300).all()


def test_useful_learns_from_the_partners_of_partners():
    """Only the second image overlaps the first, but the third shows more of it, scrambled."""
    rng = np.random.default_rng(0)
    first, second, third, *others = (random_features(rng, 120) for _ in range(12))
    for source, copy, rows in [(first, second, slice(40)), (second, third, slice(40, 80))]:
        for name, column in copy.columns().items():
            column[rows] = source.columns()[name][rows]
    third.descriptors[80:100] = first.descriptors[80:100]
    vocabulary = Vocabulary(
        {"metric": "l2", "transform": "root", "centres": np.empty(0)}, "", exact=True
    )
    collection = [first, second, third, *others]
    words = np.unique(np.vstack([each.descriptors for each in collection]), axis=0)
    vocabulary.entry["centres"] = vocabulary.embed(words)
    known = [KnownFeatures.of(Photo(str(n), f.xy), f) for n, f in enumerate(collection)]
    workspace = Workspace(FastSift(), known={each.photo: each for each in known})
    images = TrainingSet(workspace, [each.photo for each in known], "")
    trainer = Trainer(images, VocabularySettings(), frozen=dict.fromkeys(NEEDED_WORDS, vocabulary))
    rows = SelectorChain([trainer.fit(Useful())]).ranked(workspace, View(known[0].photo))["rows"]
    assert set(rows[:30]) <= set(range(40))
    assert np.isin(rows[:65], range(80, 100)).sum() >= 16


@pytest.mark.parametrize(("encoder", "favour"), [("rootsift", "words"), ("asmk", "auto")])
def test_useful_suits_the_encoder_and_finds_lone_images(small, tmp_path, encoder, favour):
    lone = [*small["views"], "dataset.views=1", "dataset.detail=0.8", "dataset.strength=0.4"]
    result = run(tmp_path, *lone, "selector=useful", f"encoder={encoder}", "controls=[]")
    assert result.config["selector"]["favour"] == favour and "favour" not in result.name
    assert result.metrics["map"] > 0.7


def test_repeats_count_the_better_points_of_a_word():
    assert repeats(np.array([7, 3, 7, 7, 3]), np.array([2, 4, 0, 1, 3])).tolist() == [1, 1, 0, 2, 0]


@pytest.mark.parametrize("dataset", ["vgg", "oxford"])
def test_a_saved_selector_selects_the_same_and_holds_no_code(small, learned, tmp_path, dataset):
    file = tmp_path / "selector.npz"
    chosen = learned if dataset == "vgg" else ["selector=useful"]
    fitted = run(tmp_path, *small[dataset], *chosen, f"save_selector={file}")
    loaded = run(tmp_path, *small[dataset], f"load_selector={file}", f"cache={tmp_path / 'new'}")
    assert timeless(loaded) == timeless(fitted)
    assert "fit" not in loaded.provenance["computed"]
    with np.load(file, allow_pickle=False) as arrays:
        assert all(array.dtype.kind != "O" for array in arrays.values())

    with pytest.raises(KeysieveError, match="exists already"):
        run(tmp_path, *small[dataset], *chosen, f"save_selector={file}")
    with pytest.raises(KeysieveError, match="fitted for detector=fast_sift"):
        run(tmp_path, *small[dataset], f"load_selector={file}", "detector=orb")
    if dataset == "oxford":
        with pytest.raises(KeysieveError, match="learnt from 5 of the images"):
            run(tmp_path, *small[dataset], f"load_selector={file}", "dataset.protocol=all_good")
    np.savez(file, keysieve=np.array([print], object))
    with pytest.raises(KeysieveError, match="not a keysieve selector"):
        run(tmp_path, *small[dataset], f"load_selector={file}")


def test_the_shipped_fit_is_used_where_it_applies_and_beats_the_strongest(small, tmp_path):
    for detector in ("fast_sift", "sift"):
        result = run(
            tmp_path, *small["warped"], "selector=learned", "budget=0.2", f"detector={detector}"
        )
        assert "shipped" in result.provenance["fitted_on"]["selector learned"]["on"]
        assert result.metrics["time_fit_s"] == 0
        assert result.metrics["match_yield"] > 1.1 * result.controls["strongest"]["match_yield"]
    usual = Learned(source="warps")
    assert replace(usual, spread=0.1).shipped(FastSift())
    assert not usual.shipped(FastSift(layers=4)) and not usual.shipped(Orb())
    for changed in ({"warps": 2}, {"train": "photos"}, {"source": "matches"}):
        assert not replace(usual, **changed).shipped(FastSift())


def test_the_shipped_fit_is_never_scored_on_what_it_learnt_from(small, tmp_path, monkeypatch):
    assert set(SavedSelector.load(SHIPPED).seen) == {*map(file_digest, training_photographs())}
    (folder := tmp_path / "seen").mkdir()
    shutil.copy(training_photographs()[0], folder)
    seen = "dataset=warped", f"dataset.root={folder}", "dataset.views=1", "controls=[]"

    run(tmp_path, *small["warped"], "selector=learned", f"save_selector={tmp_path / 'saved'}")
    with pytest.raises(KeysieveError, match="learnt from"):
        run(tmp_path, *seen, f"load_selector={tmp_path / 'saved'}")
    result = run(tmp_path, *seen, "selector=learned", "max_size=128")
    fitted_on = result.provenance["fitted_on"]["selector learned"]
    assert fitted_on["images"] == len(training_photographs()) - 1


def test_useful_verifies_each_image_once_and_ranks_as_if_it_had_again(monkeypatch):
    views = [picture(0), turned(picture(0))[0], picture(1), turned(picture(1))[0], picture(2)]
    features, calls, verify = [*map(keysieve.detect, views)], [], NeighbourGraph.similar
    monkeypatch.setattr(NeighbourGraph, "similar", lambda *a: calls.append(0) or verify(*a))

    def rankings():
        return [keysieve.select(f, "useful", budget=1.0, collection=features) for f in features]

    remembered = rankings()
    assert len(calls) == 5
    monkeypatch.setattr(Partners, "_of", lambda *_: {})
    assert not np.array_equal(remembered[0].indices, rankings()[0].indices)
    monkeypatch.setattr(NeighbourGraph, "row_of", lambda *_: None)
    for first, second in zip(remembered, rankings(), strict=True):
        np.testing.assert_array_equal(first.indices, second.indices)
    assert len(calls) == 10
