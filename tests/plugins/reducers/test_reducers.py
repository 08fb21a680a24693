"""The reducers, against small dense textbook versions and on awkward rows."""

import tracemalloc

import numpy as np
import pytest
from scipy.linalg import eigh
from scipy.sparse import csr_array, random_array
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from keysieve.compute.threads import using_threads
from keysieve_plugins.reducers import LaplacianScore, Lpp, Pca, SrLpp, _rows

each_reducer = pytest.mark.parametrize("kind", [Pca, Lpp, SrLpp, LaplacianScore])
each_form = pytest.mark.parametrize("form", [np.asarray, csr_array])


@pytest.fixture(autouse=True)
def one_blas_thread():
    with using_threads(2):
        yield


def histograms(count, length, seed=0):
    """Unit rows whose columns run from common to rare."""
    rng = np.random.default_rng(seed)
    present = rng.random((count, length)) < np.geomspace(0.9, 0.03, length)
    return normalize(present * rng.random((count, length))).astype(np.float32)


def fitted(reducer, rows):
    return reducer.fit(rows, np.random.default_rng(0))


def reduced(reducer, rows, others):
    return reducer.transform(others, fitted(reducer, rows))


def textbook_graph(rows, neighbours=5):
    weights = np.zeros((len(rows), len(rows)))
    for i, row in enumerate(rows):
        squared = ((rows - row) ** 2).sum(axis=1)
        for j in np.argsort(squared)[1 : neighbours + 1]:
            weights[i, j] = weights[j, i] = np.exp(-squared[j])
    return weights, np.diag(weights.sum(axis=1))


def assert_equal_up_to_signs(found, expected):
    signs = np.sign((found * expected).sum(axis=0))
    np.testing.assert_allclose(found * signs, expected, atol=2e-3 * np.abs(expected).max())


@each_form
@pytest.mark.parametrize("shape", [(40, 200), (300, 20)])
class TestAgainstTextbook:
    @pytest.fixture
    def data(self, shape):
        return histograms(*shape), histograms(7, shape[1], seed=1)

    @pytest.mark.parametrize("whiten", [False, True])
    def test_pca(self, form, data, whiten):
        rows, others = data
        expected = PCA(6, whiten=whiten, svd_solver="full").fit(rows).transform(others)
        found = reduced(Pca(dimensions=6, whiten=whiten), form(rows), form(others))
        assert_equal_up_to_signs(found, expected)

    def test_lpp(self, form, data):
        rows, others = data
        weights, degrees = textbook_graph(rows)
        pca = PCA(15, svd_solver="full").fit(rows.astype(float))
        x = pca.transform(rows)
        _, directions = eigh(x.T @ (degrees - weights) @ x, x.T @ degrees @ x)
        found = reduced(Lpp(dimensions=6, components=15), form(rows), form(others))
        assert_equal_up_to_signs(found, pca.transform(others) @ directions[:, :6])

    def test_sr_lpp(self, form, data):
        rows, others = data
        responses = eigh(*textbook_graph(rows))[1][:, ::-1][:, 1:7]
        expected = Ridge(alpha=0.1).fit(rows, responses).predict(others) - responses.mean(axis=0)
        assert_equal_up_to_signs(reduced(SrLpp(dimensions=6), form(rows), form(others)), expected)

    def test_laplacian_score(self, form, data):
        rows, others = data
        weights, degrees = textbook_graph(rows)
        scores = []
        for column in rows.T:
            f = column - (degrees @ column).sum() / degrees.sum()
            scores.append(f @ (degrees - weights) @ f / (f @ degrees @ f) if f.any() else np.inf)
        found = reduced(LaplacianScore(dimensions=6), form(rows), form(others))
        np.testing.assert_array_equal(found, others[:, np.argsort(scores)[:6]])


AWKWARD = {
    "one row": histograms(1, 30),
    "two rows": histograms(2, 30),
    "all zero": np.zeros((4, 30), np.float32),
    "all alike": histograms(1, 30).repeat(9, axis=0),
    "duplicates": histograms(3, 30).repeat(8, axis=0),
    "nothing shared": np.eye(30, dtype=np.float32),
    "one column": np.ones((5, 1), np.float32),
}


@each_reducer
@each_form
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_rows_give_finite_vectors_and_each_finds_itself(kind, form, case):
    rows = AWKWARD[case]
    found = reduced(kind(), form(rows), form(rows))
    assert found.dtype == np.float32 and len(found) == len(rows) and found.shape[1] >= 1
    assert np.isfinite(found).all()
    nearest = (normalize(found) @ normalize(found).T).argmax(axis=1)
    np.testing.assert_array_equal(rows[nearest], rows)


@pytest.mark.parametrize("kind", [Pca, Lpp, SrLpp])
@pytest.mark.parametrize("count", [20, 67, 200])
def test_equal_eigenvalues_still_give_every_dimension(kind, count):
    rows = np.eye(count, dtype=np.float32)
    assert reduced(kind(dimensions=4), rows, rows).shape == (count, 4)


@each_reducer
@each_form
def test_zero_rows_teach_nothing_and_stay_zero(kind, form):
    rows = histograms(20, 50)
    padded = form(np.vstack([np.zeros((3, 50), np.float32), rows]))
    found = reduced(kind(dimensions=4), padded, padded)
    assert not found[:3].any()
    np.testing.assert_allclose(
        found[3:], reduced(kind(dimensions=4), form(rows), form(rows)), atol=1e-5
    )


def test_whitening_leaves_out_directions_that_duplicates_do_not_span():
    rows = AWKWARD["duplicates"]
    assert reduced(Pca(whiten=True), rows, rows).shape == (24, 2)


@each_reducer
def test_a_sampled_fit_repeats_with_any_number_of_threads(kind, monkeypatch):
    monkeypatch.setattr(_rows, "MOST_ROWS", 280)
    rows = csr_array(histograms(320, 100))
    first = reduced(kind(dimensions=8), rows, rows)
    with using_threads(1):
        np.testing.assert_array_equal(reduced(kind(dimensions=8), rows, rows), first)


@each_reducer
def test_wide_histograms_are_never_made_dense(kind):
    rng = np.random.default_rng(0)
    rows = normalize(
        random_array((400, 100_000), density=0.002, dtype=np.float32, random_state=rng)
    )
    rows, reducer = csr_array(rows), kind(dimensions=8)
    tracemalloc.start()
    try:
        state = fitted(reducer, rows)
        found = reducer.transform(rows, state)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 400 * 100_000 * 4 / 5
    np.testing.assert_allclose(reducer.transform(rows[[5]], state), found[[5]], atol=1e-6)
