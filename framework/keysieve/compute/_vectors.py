"""Exact distances and sorted keys, written in LLVM's vector instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from keysieve.compute.neighbors.keys import KEYS_PER_STEP

I8, I16, I32, I64, F32 = (*(ir.IntType(bits) for bits in (8, 16, 32, 64)), ir.FloatType())
CHUNK = 32
"""`distance` reads this many bytes at a time, so rows are padded to a multiple of it."""

intrinsic: Any = extending.intrinsic
"""Untyped, as numba's stubs count the typing context among a call's arguments."""


class Vectors:
    """An LLVM builder's missing vector operations."""

    def __init__(self, builder: Any):
        self.builder = builder

    def call(self, name: str, returns: Any, *values: Any) -> Any:
        signature = ir.FunctionType(returns, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, values)

    def load(self, kind: Any, pointer: Any, index: Any, offset: int = 0) -> Any:
        """Read a `kind` that starts at `pointer[index + offset]`."""
        address = self.builder.gep(pointer, [self.builder.add(index, index.type(offset))])
        return self.builder.load(self.builder.bitcast(address, kind.as_pointer()), align=1)

    def pick(self, first: Any, second: Any, lanes: Any) -> Any:
        order = ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes))
        return self.builder.shuffle_vector(first, second, order)

    def repeat(self, value: Any, count: int) -> Any:
        one = self.builder.insert_element(ir.VectorType(value.type, 1)(None), value, I32(0))
        return self.pick(one, one, [0] * count)

    def sum_runs(self, vector: Any, length: int) -> Any:
        """Add up each run of `length` lanes, a power of two."""
        add = self.builder.fadd if vector.type.element == F32 else self.builder.add
        for _ in range(length.bit_length() - 1):
            even, odd = (range(first, vector.type.count, 2) for first in (0, 1))
            vector = add(self.pick(vector, vector, even), self.pick(vector, vector, odd))
        return vector

    def count_bits(self, vector: Any) -> Any:
        name = f"llvm.ctpop.v{vector.type.count}{vector.type.element}"
        return self.call(name, vector.type, vector)

    def fold(self, count: Any, sums: list[Any], step: Callable[[Any, list[Any]], Any]) -> Any:
        """Emit `for index in range(count): sums = step(index, sums)`."""
        slots = [cgutils.alloca_once_value(self.builder, value) for value in sums]
        with cgutils.for_range(self.builder, count) as loop:
            updated = step(loop.index, [self.builder.load(slot) for slot in slots])
            for value, slot in zip(updated, slots, strict=True):
                self.builder.store(value, slot)
        return [self.builder.load(slot) for slot in slots]


def arrays_of(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """Views of an intrinsic's array arguments, with their `data` and `shape`."""
    return [context.make_array(k)(context, builder, v) for k, v in zip(kinds, values, strict=True)]


@intrinsic(prefer_literal=True)
def distance(_, kind, queries, row, base, position):  # type: ignore[no-untyped-def]
    """The float32 distance of two rows of bytes that hold "uint8", "float32" or "bits".

    Floats are summed in one fixed order, so every processor gives the same result.
    """
    holds = kind.literal_value

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vectors = Vectors(builder)
        arrays = arrays_of(context, builder, (queries, base), values[1::2])
        width = builder.extract_value(arrays[0].shape, 1)
        rows = [
            builder.gep(array.data, [builder.mul(index, width)])
            for array, index in zip(arrays, values[2::2], strict=True)
        ]
        floats, longs = ir.VectorType(F32, CHUNK // 4), ir.VectorType(I64, CHUNK // 8)
        total = {"float32": floats, "bits": longs, "uint8": ir.VectorType(I32, CHUNK // 2)}[holds]

        def step(index: Any, sums: list[Any]) -> list[Any]:
            chunk = ir.VectorType(I8, CHUNK) if holds == "uint8" else total
            pair = [vectors.load(chunk, row, builder.mul(index, I64(CHUNK))) for row in rows]
            if holds == "bits":
                return [builder.add(sums[0], vectors.count_bits(builder.xor(*pair)))]
            if holds == "float32":
                gap = builder.fsub(*pair)
                return [builder.fadd(sums[0], builder.fmul(gap, gap))]
            gap = builder.sub(*(builder.zext(side, ir.VectorType(I16, CHUNK)) for side in pair))
            gap = builder.sext(gap, ir.VectorType(I32, CHUNK))
            return [builder.add(sums[0], vectors.sum_runs(builder.mul(gap, gap), 2))]

        [sums] = vectors.fold(builder.udiv(width, I64(CHUNK)), [total(None)], step)
        if holds == "float32":
            return builder.extract_element(vectors.sum_runs(sums, total.count), I32(0))
        name = f"llvm.vector.reduce.add.v{total.count}{total.element}"
        return builder.sitofp(vectors.call(name, total.element, sums), F32)

    return types.float32(kind, queries, types.int64, base, types.int64), emit


@intrinsic
def insert(_, best, row, key):  # type: ignore[no-untyped-def]
    """Put `key` into the sorted `best[row]` and drop the last, without a branch.

    Keys are compared as float64, for which every vector unit has a minimum and a maximum.
    """

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vectors, register = Vectors(builder), ir.VectorType(ir.DoubleType(), KEYS_PER_STEP)
        [array] = arrays_of(context, builder, [best], values[:1])
        width = builder.extract_value(array.shape, 1)
        places = builder.gep(array.data, [builder.mul(values[1], width)])
        places = builder.bitcast(places, register.as_pointer())
        new = vectors.repeat(builder.bitcast(values[2], register.element), KEYS_PER_STEP)

        def step(index: Any, carried: list[Any]) -> list[Any]:
            address = builder.gep(places, [index])
            old = builder.load(address, align=8)
            left = vectors.pick(carried[0], old, range(KEYS_PER_STEP - 1, 2 * KEYS_PER_STEP - 1))
            pushed = vectors.call(f"llvm.maxnum.v{KEYS_PER_STEP}f64", register, left, new)
            kept = vectors.call(f"llvm.minnum.v{KEYS_PER_STEP}f64", register, pushed, old)
            pushed.fastmath.add("nnan")
            kept.fastmath.add("nnan")
            builder.store(kept, address, align=8)
            return [old]

        vectors.fold(builder.udiv(width, I64(KEYS_PER_STEP)), [register(None)], step)
        return context.get_dummy_value()

    return types.void(best, types.int64, types.int64), emit


@intrinsic
def lowest_bit(_, mask):  # type: ignore[no-untyped-def]
    """The position of the lowest set bit, or 64."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.int64), emit


@intrinsic
def bit_count(_, mask):  # type: ignore[no-untyped-def]
    """The number of set bits."""
    return types.int64(types.int64), lambda _c, builder, _s, values: builder.ctpop(values[0])
