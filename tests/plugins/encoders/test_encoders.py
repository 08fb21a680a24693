"""The encoders of local features, against naive versions and on every kind of descriptor."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.stats import zscore
from skimage.feature import fisher_vector as reference_fisher_vector
from sklearn.mixture import GaussianMixture

from fitted_encoder import BLANK, FittedEncoder, turned
from keysieve.api import Encoder, KeysieveError, Words, as_floats, make_plugin
from keysieve.compute.threads import using_threads
from keysieve.storage.fingerprints import plugin_key
from keysieve_plugins.detectors.sift import Sift
from keysieve_plugins.encoders import Asmk, Bow, Fisher, Fusion, Vlad
from keysieve_plugins.encoders._mixture import Mixture, fit_mixture
from keysieve_plugins.encoders.asmk import selectivity
from keysieve_plugins.encoders.fisher import fisher_vector

each_encoder = pytest.mark.parametrize(
    "encoder",
    [Bow(), Vlad(), Fisher(), Asmk(), Fusion(first="asmk", second="fisher")],
    ids=lambda encoder: encoder.name,
)


@pytest.fixture(autouse=True)
def one_blas_thread():
    with using_threads(2):
        yield


@dataclass
class LongFloats(Sift):
    """Signed unit vectors of 256 floats, as learned detectors give."""

    def detect(self, image):
        features = super().detect(image)
        mixed = features.descriptors @ np.random.default_rng(0).standard_normal((128, 256))
        return replace(features, descriptors=mixed / np.linalg.norm(mixed, axis=1, keepdims=True))


@each_encoder
@pytest.mark.parametrize("detector", ["sift", "kaze", "orb", "akaze", LongFloats()], ids=str)
def test_turned_copies_find_their_originals(encoder, detector):
    assert FittedEncoder(encoder, detector).found() == list(range(6))


@each_encoder
@pytest.mark.parametrize("detector", ["sift", "orb"])
def test_without_keypoints_all_scores_tie(encoder, detector):
    fitted, nothing = FittedEncoder(encoder, detector), np.arange(0)
    assert not fitted.scores([BLANK]).any()
    scores = encoder.searcher(fitted.index(rows=nothing))(
        fitted.code(fitted.photos[0], is_query=True)
    )
    np.testing.assert_array_equal(scores, np.zeros(7))


@each_encoder
def test_one_keypoint_is_enough_to_be_found(encoder):
    fitted = FittedEncoder(encoder)
    codes = [fitted.code(photo, rows=np.array([0])) for photo in fitted.photos[:6]]
    scores = encoder.searcher(encoder.build(iter(codes)))(codes[2])
    assert np.isfinite(scores).all() and scores[2] == scores.max() > 0


def naive_residuals(fitted, photo, request, count=1):
    features, vocabulary = fitted.workspace.features(photo), fitted.fitted.vocabularies[request]
    centres, sums = as_floats(vocabulary.centres, features.metric), {}
    for point in as_floats(vocabulary.embed(features.descriptors), features.metric):
        for word in np.argsort(((centres - point) ** 2).sum(axis=1), kind="stable")[:count]:
            centre = centres[word].astype(float)
            if features.metric == "hamming":
                # The mean of all descriptors that are this many bits from the word.
                centre = np.abs(centre - (point != centre).mean())
            sums[word] = sums.get(word, 0) + point - centre
    return sums


@pytest.mark.parametrize("detector", ["sift", "kaze", "orb"])
@pytest.mark.parametrize("intra", [False, True])
def test_vlad_equals_its_definition(detector, intra):
    fitted = FittedEncoder(Vlad(clusters=8, intra_normalize=intra), detector)
    found = fitted.code(fitted.photos[0])["vector"].reshape(8, -1)
    expected = np.zeros(found.shape)
    for word, total in naive_residuals(fitted, fitted.photos[0], Words(size=8)).items():
        expected[word] = np.sign(total) * np.sqrt(np.abs(total))
        expected[word] /= np.linalg.norm(expected[word]) if intra else 1
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-4)


def blobs(count, seed=0):
    rng = np.random.default_rng(seed)
    centres = np.random.default_rng(0).normal(0, 1.5, (4, 6))
    return (centres[rng.integers(4, size=count)] + rng.normal(size=(count, 6))).astype(np.float32)


@pytest.mark.parametrize("count", [1, 30, 1300])
@pytest.mark.parametrize("power", [0.5, 1.0])
def test_fisher_vectors_equal_scikit_images(count, power):
    gmm = GaussianMixture(5, covariance_type="diag", random_state=0).fit(blobs(600).astype(float))
    points, mixture = blobs(count, seed=1), Mixture(gmm.weights_, gmm.means_, gmm.covariances_)
    expected = reference_fisher_vector(points.astype(float), gmm, improved=True, alpha=power)
    found = fisher_vector(points, mixture, power=power)
    # Ours leaves out posteriors below 1e-4, and a square root magnifies that.
    np.testing.assert_allclose(found, expected, atol=1e-3 if power == 1 else 1e-2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_round_of_fitting_equals_scikit_learns():
    points = blobs(9000)
    start = Mixture(np.full(3, 1 / 3), points[:3].astype(float), np.full((3, 6), 2.0))
    gmm = GaussianMixture(3, covariance_type="diag", max_iter=1, reg_covar=0.01)
    gmm.set_params(
        weights_init=start.weights, means_init=start.means, precisions_init=1 / start.variances
    ).fit(points.astype(float))
    expected = gmm.weights_, gmm.means_, gmm.covariances_
    for ours, theirs in zip(start.refined(points, floor=0.01), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_the_mixture_finds_the_blobs_with_any_number_of_threads():
    points = blobs(20_000)
    mixture = fit_mixture(points, 4, seed=0)
    np.testing.assert_allclose(mixture.weights, 0.25, atol=0.02)
    np.testing.assert_allclose(mixture.variances, 1, atol=0.12)
    with using_threads(1):
        np.testing.assert_array_equal(fit_mixture(points, 4, seed=0).means, mixture.means)


def test_a_mixture_of_identical_points_gives_finite_vectors():
    mixture = fit_mixture(np.zeros((50, 6), np.float32), 4, seed=0)
    assert np.linalg.norm(fisher_vector(blobs(5), mixture)) == pytest.approx(1)


def test_selectivity_by_hand():
    np.testing.assert_array_equal(selectivity(4, 3, 0), [1, 0.125, 0, 0, 0])
    np.testing.assert_array_equal(selectivity(4, 1, -1), [1, 0.5, 0, -0.5, 0])


@pytest.mark.parametrize(
    "encoder", [Asmk(), Asmk(bits=64, query_words=1, alpha=1, threshold=0.2, idf=True)], ids=str
)
def test_asmk_equals_its_definition(encoder):
    fitted = FittedEncoder(encoder, words=150)

    def signs(photo, count):
        sums = naive_residuals(fitted, photo, Words(), count)
        return {
            w: np.where(s @ fitted.fitted.state["rotation"] > 0, 1, -1) for w, s in sums.items()
        }

    database = [signs(photo, 1) for photo in fitted.photos]

    def kernel(first, second):
        total = 0.0
        for word in first.keys() & second.keys():
            cosine = first[word] @ second[word] / encoder.bits
            images = sum(word in image for image in database)
            if cosine > encoder.threshold and (images or not encoder.idf):
                total += cosine**encoder.alpha * (np.log(7 / images) ** 2 if encoder.idf else 1)
        return total

    photo = turned(fitted.photos[1])
    query = signs(photo, encoder.query_words)
    expected = [
        kernel(query, d) / (kernel(query, query) * kernel(d, d) or 1) ** 0.5 for d in database
    ]
    np.testing.assert_allclose(fitted.scores([photo])[0], expected, rtol=1e-3)


def test_fusion_is_the_weighted_mean_of_standard_scores():
    fitted = FittedEncoder(
        Fusion(first="asmk", second="vlad", second_options={"clusters": 4}, weight=0.7)
    )
    queries = [turned(fitted.photos[0])]
    first, second = (
        zscore(FittedEncoder(e).scores(queries)[0]) for e in (Asmk(), Vlad(clusters=4))
    )
    np.testing.assert_allclose(fitted.scores(queries)[0], 0.7 * first + 0.3 * second, atol=1e-5)
    assert {"first.model.weights", "second.vectors"} <= fitted.index().keys()


def test_fusion_answers_for_its_parts():
    assert Fusion().uses_keypoints() and Fusion().uses_weights()
    assert not Fusion(weight=0).uses_keypoints() and not Fusion(first="cnn").uses_keypoints()
    assert not Fusion(first="vlad").uses_weights()
    assert plugin_key(Fusion()) != plugin_key(Fusion(second_options={"size": 128}))


def test_fusion_names_the_part_at_fault():
    with pytest.raises(KeysieveError, match=r"encoder\.second_options\.cluster.*clusters"):
        make_plugin(Encoder, "fusion", {"second": "vlad", "second_options": {"cluster": 3}}).needs()
    with pytest.raises(KeysieveError, match="no encoder 'vald'"):
        Fusion(first="vald").needs()
