"""The tiles in LLVM's vector instructions: `screen` writes bounds, and the rest read them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from keysieve.compute._vectors import (
    F32,
    I8,
    I16,
    I32,
    I64,
    Vectors,
    arrays_of,
    intrinsic,
)
from keysieve.compute.neighbors.tiles import ROWS, Tile

SUMS = {"uint16": I16, "uint32": I32, "float32": F32}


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


@intrinsic(prefer_literal=True)
def screen(  # type: ignore[no-untyped-def]
    _, kind, bits, emulated, first, places, group, words, starts, blocks, base_starts, bounds
):
    """Fill `bounds[:places]`, each (ROWS, lanes), for `group` and the blocks from `first` on."""
    tile = Tile(kind.literal_value, bits.literal_value, bool(emulated.literal_value))
    arrays = group, words, starts, blocks, base_starts, bounds

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vectors = Vectors(builder)
        group, words, starts, blocks, base_starts, bounds = arrays_of(
            context, builder, arrays, values[5:]
        )
        scalar, half = SUMS[tile.sum_type.name], tile.lanes // 2
        register, steps = ir.VectorType(scalar, half), builder.extract_value(words.shape, 1)
        rows = [vectors.load(I64, group.data, I64(row)) for row in range(ROWS)]
        queries = [builder.gep(words.data, [builder.mul(row, steps)]) for row in rows]
        own_starts = [vectors.repeat(vectors.load(scalar, starts.data, row), half) for row in rows]
        add = builder.fadd if scalar == F32 else builder.add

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

        registers = builder.bitcast(bounds.data, register.as_pointer())
        with cgutils.for_range(builder, values[4]) as place:
            block = builder.add(values[3], place.index)
            pair = base_registers(base_starts, block)
            sums = [add(own, start) for own in own_starts for start in pair]
            first = builder.gep(registers, [builder.mul(place.index, I64(len(sums)))])
            for offset, total in enumerate(vectors.fold(steps, sums, step)):
                builder.store(total, builder.gep(first, [I64(offset)]), align=1)
        return context.get_dummy_value()

    return types.void(kind, bits, emulated, types.int64, types.int64, *arrays), emit


def _line(builder: Any, bounds: Any, lanes: int, place: Any, slot: Any) -> Any:
    """Read `bounds[place, slot]`."""
    first = builder.mul(builder.add(builder.mul(place, I64(ROWS)), slot), I64(lanes))
    return Vectors(builder).load(ir.VectorType(bounds.data.type.pointee, lanes), bounds.data, first)


def _compare(builder: Any, operator: str, left: Any, right: Any) -> Any:
    compare = builder.fcmp_ordered if left.type.element == F32 else builder.icmp_unsigned
    return compare(operator, left, right)


@intrinsic(prefer_literal=True)
def within(_, lanes, bounds, place, slot, limit):  # type: ignore[no-untyped-def]
    """A bit for each of `bounds[place, slot]` that is at most `limit`."""
    count = lanes.literal_value

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        [array] = arrays_of(context, builder, [bounds], values[1:2])
        line = _line(builder, array, count, *values[2:4])
        passed = _compare(builder, "<=", line, Vectors(builder).repeat(values[4], count))
        return builder.zext(builder.bitcast(passed, ir.IntType(count)), I64)

    return types.int64(lanes, bounds, types.int64, types.int64, bounds.dtype), emit


@intrinsic(prefer_literal=True)
def extreme(_, operator, lanes, bounds, places, slot):  # type: ignore[no-untyped-def]
    """The least ("<") or greatest (">") of `bounds[:places, slot]`."""
    count, sign = lanes.literal_value, operator.literal_value

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vectors, [array] = Vectors(builder), arrays_of(context, builder, [bounds], values[2:3])

        def step(place: Any, kept: list[Any]) -> list[Any]:
            line = _line(builder, array, count, place, values[4])
            return [builder.select(_compare(builder, sign, line, kept[0]), line, kept[0])]

        [kept] = vectors.fold(values[3], [_line(builder, array, count, I64(0), values[4])], step)
        scalar, end = kept.type.element, "min" if sign == "<" else "max"
        name = f"f{end}.v{count}f32" if scalar == F32 else f"u{end}.v{count}{scalar}"
        return vectors.call(f"llvm.vector.reduce.{name}", scalar, kept)

    return bounds.dtype(operator, lanes, bounds, types.int64, types.int64), emit
