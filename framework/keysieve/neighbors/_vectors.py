"""The inner loops, written in LLVM's vector instructions: `screen`, `distance` and `insert`."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from keysieve.neighbors.keys import KEYS_PER_STEP
from keysieve.neighbors.tiles import ROWS, Tile

I8, I16, I32, I64, F32 = (*(ir.IntType(bits) for bits in (8, 16, 32, 64)), ir.FloatType())
SUMS = {"uint16": I16, "uint32": I32, "float32": F32}
CHUNK = 32
"""`distance` reads this many bytes at a time, so rows are padded to a multiple of it."""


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


def accumulate(builder: Any, tile: Tile, sums: Any, query: Any, base: Any) -> Any:
    """Add one register of products (or of differing bits) to `sums`; all three have one type."""
    vectors, count = Vectors(builder), sums.type.count
    if tile.kind == "floats":
        return vectors.call(f"llvm.fmuladd.v{count}f32", sums.type, query, base, sums)
    if tile.kind == "bits":
        return builder.add(sums, vectors.count_bits(builder.xor(query, base)))
    octets = ir.VectorType(I8, tile.register_bits // 8)
    unsigned, signed = builder.bitcast(query, octets), builder.bitcast(base, octets)
    if tile.kind == "halves":
        pairs = vectors.call("llvm.x86.avx2.pmadd.ub.sw", sums.type, unsigned, signed)
        return builder.add(sums, pairs)
    if tile.emulated:
        wide = ir.VectorType(I32, octets.count)
        products = builder.mul(builder.zext(unsigned, wide), builder.sext(signed, wide))
        return builder.add(sums, vectors.sum_runs(products, 4))
    name = f"llvm.x86.avx512.vpdpbusd.{tile.register_bits}"
    return vectors.call(name, sums.type, sums, unsigned, signed)


def _arrays(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    return [context.make_array(k)(context, builder, v) for k, v in zip(kinds, values, strict=True)]


@intrinsic(prefer_literal=True)
def screen(  # type: ignore[no-untyped-def]
    _, kind, bits, emulated, block, group, words, starts, limits, blocks, base_starts
):
    """For each query in `group`, a bit for each row of `block` whose bound is within its limit."""
    tile = Tile(kind.literal_value, bits.literal_value, bool(emulated.literal_value))
    arrays = group, words, starts, limits, blocks, base_starts

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors, block = Vectors(builder), values[3]
        group, words, starts, limits, blocks, base_starts = _arrays(
            context, builder, arrays, values[4:]
        )
        scalar, half = SUMS[tile.sum_type.name], tile.lanes // 2
        register, steps = ir.VectorType(scalar, half), builder.extract_value(words.shape, 1)
        rows = [vectors.load(I64, group.data, I64(row)) for row in range(ROWS)]
        queries = [builder.gep(words.data, [builder.mul(row, steps)]) for row in rows]

        def base_registers(array: Any, index: Any) -> list[Any]:
            first = builder.mul(index, I64(tile.lanes))
            return [vectors.load(register, array.data, first, offset) for offset in (0, half)]

        def step(index: Any, sums: list[Any]) -> list[Any]:
            bases = base_registers(blocks, builder.add(builder.mul(block, steps), index))
            updated: list[Any] = []
            for query in queries:
                word = vectors.repeat(vectors.load(I32, query, index), tile.register_bits // 32)
                word = builder.bitcast(word, register)
                for base in bases:
                    updated.append(accumulate(builder, tile, sums[len(updated)], word, base))
            return updated

        add = builder.fadd if scalar == F32 else builder.add
        at_most = builder.fcmp_ordered if scalar == F32 else builder.icmp_unsigned
        sums = [
            add(vectors.repeat(vectors.load(scalar, starts.data, row), half), start)
            for row in rows
            for start in base_registers(base_starts, block)
        ]
        sums, masks = vectors.fold(steps, sums, step), []
        for row, low, high in zip(rows, sums[::2], sums[1::2], strict=True):
            limit = vectors.repeat(vectors.load(scalar, limits.data, row), tile.lanes)
            passed = at_most("<=", vectors.pick(low, high, range(tile.lanes)), limit)
            masks.append(builder.zext(builder.bitcast(passed, ir.IntType(tile.lanes)), I64))
        return context.make_tuple(builder, signature.return_type, masks)

    return types.UniTuple(types.int64, ROWS)(kind, bits, emulated, types.int64, *arrays), emit


@intrinsic(prefer_literal=True)
def distance(_, kind, queries, row, base, position):  # type: ignore[no-untyped-def]
    """The float32 distance of two rows of bytes that hold "uint8", "float32" or "bits".

    Floats are summed in one fixed order, so every processor gives the same result.
    """
    holds = kind.literal_value

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vectors = Vectors(builder)
        arrays = _arrays(context, builder, (queries, base), values[1::2])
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
        [array] = _arrays(context, builder, [best], values[:1])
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
    """The position of the lowest set bit."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), emit
