import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from keysieve.compute.neighbors import NeighborIndex, codes, tiles
from keysieve.compute.neighbors.tiles import Tile
from keysieve.compute.threads import using_threads
from keysieve.core.errors import KeysieveError

# Each path is a tile, the kind of rows, and the instruction sets any one of which can run it.
PATHS = {
    "vnni512": (Tile("bytes", 512), "uint8", {"avx512vnni"}),
    "vnni256": (Tile("bytes", 256), "uint8", {"avxvnni", "avx512vnni"}),
    "vnni512-emulated": (Tile("bytes", 512, emulated=True), "uint8", None),
    "vnni256-emulated": (Tile("bytes", 256, emulated=True), "uint8", None),
    "avx2": (Tile("halves"), "uint8", {"avx2"}),
    "avx2-projected": (Tile("halves"), "uint8", {"avx2"}),
    "portable": (Tile("floats"), "uint8", None),
    "floats256": (Tile("floats"), "float32", None),
    "floats512": (Tile("floats", 512), "float32", None),
    "bits256": (Tile("bits"), "bits", None),
    "bits512": (Tile("bits", 512), "bits", None),
}


@pytest.fixture(params=PATHS)
def holds(request, monkeypatch):
    """Force one path, and say what its rows hold."""
    tile, holds, needs = PATHS[request.param]
    if needs and not needs & tiles.processor_features():
        pytest.skip(f"this processor lacks {' and '.join(sorted(needs))}")
    monkeypatch.setattr(tiles, "fastest_tile", lambda base, metric: tile)
    if request.param == "avx2-projected":
        monkeypatch.setattr(
            "keysieve.compute.neighbors.table.code_for",
            lambda tile, base: codes.ProjectedCode(base),
        )
    return holds


def brute_force(base, queries, k, metric="l2"):
    if metric == "hamming":
        base, queries = np.unpackbits(base, axis=1), np.unpackbits(queries, axis=1)
    table = cdist(queries, base, "sqeuclidean")
    order = np.argsort(table, axis=1, kind="stable")[:, :k]
    return order, np.take_along_axis(table, order, axis=1)


def assert_exact(base, queries, k, holds):
    """Whole numbers keep float32 exact too, so every path must agree to the last tie."""
    metric, dtype = ("hamming", np.uint8) if holds == "bits" else ("l2", holds)
    base, queries = np.asarray(base, dtype), np.asarray(queries, dtype)
    indices, distances = NeighborIndex(base, metric=metric).search(queries, k)
    expected = brute_force(base, queries, k, metric)
    assert (indices.dtype, distances.dtype) == (np.int32, np.float32)
    np.testing.assert_array_equal(indices, expected[0])
    np.testing.assert_array_equal(distances, expected[1])


def sift_like(count, seed=0):
    """Rows of norm 512 near a 12-dimensional surface."""
    mixing = np.random.default_rng(0).normal(size=(12, 128))
    values = np.maximum(np.random.default_rng(seed).normal(size=(count, 12)) @ mixing + 1, 0)
    values *= 512 / np.linalg.norm(values, axis=1, keepdims=True)
    return values.round().clip(0, 255).astype(np.uint8)


def test_hand_worked_case():
    base = np.array([[0, 0], [3, 4], [1, 1], [3, 4]], np.uint8)
    query = np.array([[3, 3]], np.uint8)
    indices, distances = NeighborIndex(base).search(query, 3)
    assert (indices.tolist(), distances.tolist()) == ([[1, 3, 2]], [[1, 1, 8]])
    indices, distances = NeighborIndex(base, metric="hamming").search(query, 9)
    assert (indices.tolist(), distances.tolist()) == ([[2, 1, 3, 0]], [[2, 3, 3, 4]])


def test_random_shapes_and_values_match_brute_force(holds):
    random = np.random.default_rng(1)
    palettes = [range(256), [0, 255], [0, 1], [254, 255], [0, 1, 127, 128, 255], range(90), [7]]
    for _ in range(70):
        columns = random.choice([1, 2, 3, 5, 31, 32, 33, 61, 64, 128, 130, 257])
        values = palettes[random.integers(len(palettes))]
        base = random.choice(values, (random.choice([1, 2, 15, 17, 32, 33, 200, 700]), columns))
        queries = random.choice(values, (random.integers(1, 20), columns))
        assert_exact(base, queries, random.choice([1, 2, 7, 8, 9, 50, 250]), holds)


@pytest.mark.parametrize("k", [1, 2, 50])
def test_descriptors_with_duplicates_match_brute_force(holds, k):
    rows = sift_like(2500)
    base = np.concatenate([rows, rows[:300], np.zeros((3, 128)), np.full((3, 128), 255)])
    assert_exact(base, np.concatenate([sift_like(40, seed=1), rows[:9], base[-4:]]), k, holds)


def test_worst_rounding_loses_no_neighbour(holds):
    """The nearest row comes last, and halving doubles its distance in every coordinate."""
    query = np.full((1, 128), 41)
    base = np.concatenate([np.full((400, 128), 40), query + 1])
    base[:400, 0] = 39
    assert_exact(base, query, 1, holds)


def test_crowded_rows_in_a_plane(holds):
    """Projection loses nothing here, so only the allowance for rounding keeps the neighbours."""
    rows = np.random.default_rng(3).integers(0, 256, (4200, 2)).repeat(2, axis=1)
    assert_exact(rows[:4000], rows[4000:], 10, holds)


@pytest.mark.parametrize("k", [1, 3, 40, 1100])
def test_a_misleading_first_guess_loses_no_neighbour(holds, k):
    """Far rows wrap round to low bounds, and the last block's padding repeats the nearest row."""
    base = np.random.default_rng(4).integers(0, 256, (1201, 128))
    base[-60:] //= 8
    assert_exact(base[-70:], base[-7:], k, holds)
    assert_exact(base, base[-7:], k, holds)


def test_rows_that_keep_getting_nearer(holds):
    base = np.repeat(np.arange(255, -1, -1), 3)[:, None].repeat(40, axis=1)
    assert_exact(base, np.zeros((7, 40)), 20, holds)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1000, 1), (0, 1e-12), (0, 1e12)])
def test_floats_lose_nothing_to_cancellation(offset, scale):
    random = np.random.default_rng(2)
    rows = (offset + scale * random.normal(size=(530, 70))).astype(np.float32)
    indices, distances = NeighborIndex(rows[:500]).search(rows[490:], 5)
    expected = brute_force(rows[:500], rows[490:], 5)
    np.testing.assert_array_equal(indices, expected[0])
    np.testing.assert_allclose(distances, expected[1], rtol=1e-5)


def test_very_long_byte_rows_do_not_overflow():
    base = np.repeat(np.array([[255], [100]], np.uint8), 40_000, axis=1)
    indices, distances = NeighborIndex(base).search(np.zeros_like(base[:1]), 2)
    assert indices.tolist() == [[1, 0]]
    np.testing.assert_allclose(distances[0], [40_000 * 100**2, 40_000 * 255**2], rtol=1e-3)


@pytest.mark.parametrize("base_type", ["uint8", "float16", "float64", "int64"])
@pytest.mark.parametrize("query_type", ["uint8", "float32", ">f8"])
def test_mixed_strided_and_read_only_inputs(base_type, query_type):
    base = np.asfortranarray(sift_like(90).astype(base_type))[::-1]
    queries = (sift_like(20, seed=1) * 0.5).astype(query_type)[::2]
    base.flags.writeable = queries.flags.writeable = False
    found = NeighborIndex(base).search(queries, 4)
    np.testing.assert_array_equal(found, brute_force(base, queries, 4))


def test_the_index_keeps_its_own_copy():
    base = sift_like(10)
    index, queries = NeighborIndex(base), base.copy()
    base[:] = 0
    assert index.search(queries, 1)[0].ravel().tolist() == list(range(10))


@pytest.mark.parametrize("metric", ["l2", "hamming"])
def test_empty_base_or_queries(metric):
    rows = sift_like(5)
    for base, queries, shape in [(rows[:0], rows, (5, 0)), (rows, rows[:0], (0, 3))]:
        indices, distances = NeighborIndex(base, False, metric=metric).search(queries, 3)
        assert indices.shape == distances.shape == shape


@pytest.mark.parametrize(
    ("base", "queries", "k", "metric", "message"),
    [
        ([1.0, 2.0], [[1.0]], 1, "l2", "base must have the shape"),
        ([[]], [[]], 1, "l2", "base must have the shape"),
        ([[1.0]], [[1.0, 2.0]], 1, "l2", "2 columns and the base has 1"),
        ([[np.nan]], [[1.0]], 1, "l2", "base must not hold NaN"),
        ([[1.0]], [[-np.inf]], 1, "l2", "queries must not hold NaN"),
        ([[1e200]], [[1.0]], 1, "l2", "values beyond"),
        ([["a"]], [[1.0]], 1, "l2", "real numbers"),
        ([[1.0]], [[1.0]], 0, "l2", "at least 1"),
        ([[1.0]], [[1.0]], 1.5, "l2", "whole number"),
        ([[1.0]], [[1.0]], 1, "hamming", "packbits"),
        ([[1.0]], [[1.0]], 1, "haming", "Did you mean 'hamming'"),
    ],
)
def test_bad_input_is_explained(base, queries, k, metric, message):
    with pytest.raises(KeysieveError, match=message):
        NeighborIndex(base, metric=metric).search(queries, k)


def test_cells_find_most_neighbours_at_their_true_distances(holds):
    base, queries, metric = sift_like(9000), sift_like(300, seed=1), "l2"
    if holds == "bits":
        base, queries = np.packbits(base > 30, axis=1), np.packbits(queries > 30, axis=1)
        metric = "hamming"
    elif holds == "float32":
        base, queries = base.astype(holds), queries.astype(holds)
    index, exact = NeighborIndex(base, False, metric=metric), NeighborIndex(base, metric=metric)
    for k in (1, 5, 50):
        indices, distances = index.search(queries, k)
        assert (distances <= exact.search(queries, k)[1][:, -1:]).mean() >= 0.97
    assert not np.array_equal(indices, exact.search(queries, 50)[0]), "no cell was skipped"
    for row in range(10):
        assert len(set(indices[row])) == 50
        truth = brute_force(base[indices[row]], queries[[row]], 50, metric)[1]
        np.testing.assert_array_equal(distances[[row]], truth)


def test_cells_always_give_k_neighbours():
    base = np.repeat(sift_like(90), 100, axis=0)
    indices, distances = NeighborIndex(base, exact=False).search(base[::1000], 1000)
    assert all(len(set(row)) == 1000 for row in indices)
    assert np.isfinite(distances).all()


@pytest.mark.parametrize("exact", [True, False])
def test_threads_batches_and_pickling_change_nothing(exact):
    base, queries = sift_like(9000), sift_like(4500, seed=1)
    with using_threads(1):
        expected = NeighborIndex(base, exact).search(queries, 5)
    with using_threads(3):
        index = NeighborIndex(base, exact)
        np.testing.assert_array_equal(index.search(queries, 5), expected)
    copy = pickle.loads(pickle.dumps(index))
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda part: copy.search(part, 5), np.array_split(queries, 13)))
    np.testing.assert_array_equal(np.concatenate(parts, axis=1), expected)
    np.testing.assert_array_equal(copy.search(queries.astype(np.float32), 5), expected)


def test_a_large_base_is_searched_exactly():
    assert_exact(sift_like(codes.FEWEST_ROWS_TO_PROJECT), sift_like(20, seed=1), 50, "uint8")


def test_real_descriptors_match_opencv(real_data, holds):
    detector, norm = (
        (cv2.ORB_create(800), cv2.NORM_HAMMING)
        if holds == "bits"
        else (cv2.SIFT_create(800), cv2.NORM_L2SQR)
    )
    photo = cv2.imread(str(min((real_data / "oxford700/images").iterdir())), cv2.IMREAD_GRAYSCALE)
    base, queries = (
        detector.detectAndCompute(photo[top : top + 300], None)[1] for top in (200, 300)
    )
    matches = cv2.BFMatcher(norm).knnMatch(queries, base, k=2)
    metric, dtype = ("hamming", np.uint8) if holds == "bits" else ("l2", holds)
    _, distances = NeighborIndex(base.astype(dtype), metric=metric).search(queries.astype(dtype), 2)
    assert distances.tolist() == [[match.distance for match in pair] for pair in matches]


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ({"avx2", "avx512bw", "avx512vnni"}, Tile("bytes", 512)),
        ({"avx2", "avxvnni"}, Tile("bytes", 256)),
        ({"avx2"}, Tile("halves")),
        ({"neon"}, Tile("floats")),
    ],
)
def test_each_processor_gets_its_tile(monkeypatch, features, expected):
    monkeypatch.setattr(tiles, "processor_features", lambda: features)
    assert tiles.fastest_tile(sift_like(50), "l2") == expected


def run_python(program, **environment):
    return subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | environment, capture_output=True, text=True, check=True,
    ).stdout  # fmt: skip


@pytest.mark.parametrize(
    ("processor", "features", "register"),
    [
        ("znver5", "+avx512bw,+avx512vnni", "zmm"),
        ("sapphirerapids", "+avx512bw,+avx512vnni", "zmm"),  # LLVM prefers 256 bits here.
        ("alderlake", "+avx2,+avxvnni", "ymm"),
    ],
)
def test_the_whole_scan_compiles_to_vnni(tmp_path, processor, features, register):
    """Compiled for another processor and never run, so any x86 machine can check it."""
    if "sse2" not in tiles.processor_features():
        pytest.skip("needs an x86 compiler")
    assembly = run_python(
        "import numpy as np; from keysieve.compute.neighbors import _kernels, tiles\n"
        "scan = _kernels.scanner(tiles.fastest_tile(np.ones((1, 4), 'u1'), 'l2'), 'uint8')\n"
        "print(scan.inspect_asm(scan.signatures[0]))",
        NUMBA_CPU_NAME=processor, NUMBA_CPU_FEATURES=features, NUMBA_CACHE_DIR=str(tmp_path),
    )  # fmt: skip
    products = [line for line in assembly.splitlines() if "vpdpbusd" in line]
    assert len(products) >= 2 * tiles.ROWS
    assert all(register in line for line in products)
    # Without this prefix the 256-bit instruction is AVX-512's, which Alder Lake lacks.
    assert all(("{vex}" in line) == (register == "ymm") for line in products)


def test_numba_loads_late_and_no_special_instruction_is_needed():
    output = run_python(
        "import sys, numpy as np; from keysieve.compute.neighbors import NeighborIndex\n"
        "print('numba' in sys.modules)\n"
        "rows = np.array([[0, 0], [250, 250], [9, 9]], 'u1')\n"
        "print(NeighborIndex(rows).search(rows[:1], 3)[0].tolist())",
        NUMBA_CPU_NAME="generic",
    )
    assert output.splitlines() == ["False", "[[0, 2, 1]]"]
