"""The selectors that learn: that they do, what from, and that they can be saved."""

import numpy as np
import pytest
from sklearn.neural_network import MLPRegressor

import keysieve
from keysieve import KeysieveError
from keysieve.api import benchmark_photographs, file_digest, training_photographs
from keysieve_plugins.selectors._network import predict
from keysieve_plugins.selectors.learned import spread_out
from runs import photographs, run, timeless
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


def test_without_partners_useful_is_the_learned_ranking(small, tmp_path):
    lone = [*small["views"], "dataset.views=1", "dataset.detail=0.8", "dataset.strength=0.4"]
    useful, learnt = (run(tmp_path, *lone, f"selector={name}") for name in ("useful", "learned"))
    assert timeless(useful) == timeless(learnt)
    assert useful.metrics["map"] > 0.7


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
    with pytest.raises(KeysieveError, match="fitted for detector=sift"):
        run(tmp_path, *small[dataset], f"load_selector={file}", "detector=orb")
    if dataset == "oxford":
        with pytest.raises(KeysieveError, match="learnt from 5 of the images"):
            run(tmp_path, *small[dataset], f"load_selector={file}", "dataset.protocol=all_good")
    np.savez(file, keysieve=np.array([print], object))
    with pytest.raises(KeysieveError, match="not a keysieve selector"):
        run(tmp_path, *small[dataset], f"load_selector={file}")
