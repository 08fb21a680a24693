"""The cosine index of vector encoders: an inverted file for histograms, else a dense matrix."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
from scipy.sparse import csc_array, csr_array, diags_array

from keysieve.core.arrays import Array, Matrix, Record
from keysieve.core.errors import KeysieveError

_POSTINGS_AT_ONCE = 1 << 22


def inverse_lengths(squared_lengths: Array) -> Array:
    """Factors that give vectors unit length, and leave zero vectors alone."""
    return np.asarray(1 / np.sqrt(np.where(squared_lengths > 0, squared_lengths, 1)), np.float32)


def unit_rows(vectors: Array) -> Array:
    """Float32 rows of unit length."""
    vectors = np.asarray(vectors, np.float32)
    if not np.isfinite(squared := np.einsum("ij,ij->i", vectors, vectors)).all():
        raise KeysieveError("the encoder or reducer gave a vector with NaN or infinite values")
    return np.asarray(vectors * inverse_lengths(squared)[:, None])


class DenseIndex:
    """Unit vectors, searched by one product."""

    def __init__(self, index: Record) -> None:
        self._vectors: Array = index["vectors"]

    @staticmethod
    def build(codes: Iterable[Record]) -> Record:
        rows, count = bytearray(), 0
        for code in codes:
            rows += unit_rows(code["vector"][None]).data
            count += 1
        return {"vectors": np.frombuffer(rows, np.float32).reshape(count, -1)}

    def matrix(self) -> Matrix:
        """The database's unit vectors."""
        return self._vectors

    def without_images(self) -> Record:
        """An empty index, which still turns queries into rows."""
        return {"vectors": self._vectors[:0]}

    def row(self, code: Record, *, is_stored: bool = False) -> Matrix:
        """An image's unit vector, as a matrix of one row."""
        return unit_rows(code["vector"][None])

    def scores(self, code: Record) -> Array:
        """The query's cosine with each database image."""
        return np.asarray(self._vectors @ self.row(code)[0])


class InvertedIndex:
    """For each word, the images that have it and how often. IDF and lengths are kept apart."""

    def __init__(self, index: Record) -> None:
        self._idf, self._scales = index["model.idf"], index["scales"]
        shape = len(self._scales), len(self._idf)
        self._counts = csc_array((index["counts"], index["images"], index["model.starts"]), shape)

    @staticmethod
    def build(codes: Iterable[Record]) -> Record:
        words, weights, ends, length = bytearray(), bytearray(), [0], 0
        for code in codes:
            words += np.ascontiguousarray(code["words"], np.int32).data
            if code["weights"] is not None:
                weights += np.ascontiguousarray(code["weights"], np.float32).data
            ends.append(len(words) // 4)
            length = code["length"]
        columns = np.frombuffer(words, np.int32)
        if len(columns) and not 0 <= columns.min() <= columns.max() < length:
            raise KeysieveError(f"the encoder gave a word outside its histogram of {length} bins")
        if weights:
            values = np.frombuffer(weights, np.float32)
        else:
            values = np.ones(len(columns), np.min_scalar_type(np.diff(ends).max()))
        starts = np.array(ends, np.int32 if ends[-1] < 2**31 else np.int64)
        counts = csr_array((values, columns, starts), (len(ends) - 1, length)).tocsc()
        del words, columns, values
        counts.sum_duplicates()

        images_with = np.diff(counts.indptr)
        idf = np.ones(length, np.float32)
        if not weights:
            counts.data = counts.data.astype(np.min_scalar_type(counts.data.max(initial=0)))
            idf[:] = np.log(counts.shape[0] / np.maximum(images_with, 1))
        idf[images_with == 0] = 0
        return {
            "images": counts.indices,
            "counts": counts.data,
            "scales": inverse_lengths(_squared_lengths(counts, idf)),
            "model.starts": counts.indptr,
            "model.idf": idf,
        }

    def matrix(self) -> Matrix:
        """The database's unit tf-idf vectors, sparse."""
        weighted = diags_array(self._scales) @ self._counts @ diags_array(self._idf)
        return csr_array(weighted, dtype=np.float32)

    def without_images(self) -> Record:
        """An empty index, which still turns queries into rows."""
        return {
            "images": self._counts.indices[:0],
            "counts": self._counts.data[:0],
            "scales": self._scales[:0],
            "model.starts": np.zeros_like(self._counts.indptr),
            "model.idf": self._idf,
        }

    def _terms(self, code: Record) -> tuple[Array, Array]:
        words, counts = np.unique(code["words"], return_counts=True)
        return words, unit_rows((counts * self._idf[words])[None])[0]

    def row(self, code: Record, *, is_stored: bool = False) -> Matrix:
        """An image's unit tf-idf vector, as a sparse matrix of one row."""
        words, values = self._terms(code)
        if is_stored and code["weights"] is not None:
            sums = np.bincount(np.searchsorted(words, code["words"]), code["weights"])
            values = unit_rows((sums * self._idf[words])[None])[0]
        return csr_array((values, words, [0, len(words)]), (1, len(self._idf)))

    def scores(self, code: Record) -> Array:
        """The query's cosine with each database image."""
        words, values = self._terms(code)
        return np.asarray(self._counts[:, words] @ (values * self._idf[words]) * self._scales)


def _squared_lengths(counts: csc_array, idf: Array) -> Array:
    total = np.zeros(counts.shape[0])
    step = max(1, len(idf) * _POSTINGS_AT_ONCE // max(counts.nnz, 1))
    for first in range(0, len(idf), step):
        starts = counts.indptr[first : first + step + 1]
        part = slice(starts[0], starts[-1])
        values = counts.data[part] * np.repeat(idf[first : first + step], np.diff(starts))
        total += np.bincount(counts.indices[part], values * values, len(total))
    return total


def build_index(codes: Iterable[Record]) -> Record:
    """Index the codes of a `VectorEncoder`."""
    rest = iter(codes)
    first = next(rest)
    return (DenseIndex if "vector" in first else InvertedIndex).build(chain([first], rest))


def open_index(index: Record) -> DenseIndex | InvertedIndex:
    """Make what `build_index` returned searchable."""
    return DenseIndex(index) if "vectors" in index else InvertedIndex(index)
