"""A vector of 16 floats for numba's kernels, with arithmetic as on NumPy's arrays.

LLVM makes it one register of AVX-512, two of AVX2, or four of SSE and NEON. Only compiled code
can call the functions here. Loads and stores obey `NUMBA_BOUNDSCHECK`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from keysieve.compute._vectors import F32, I32, I64, Vectors, arrays_of, intrinsic

LANES = 16
_REGISTER = ir.VectorType(F32, LANES)
_numba: Any = extending


class LanesType(types.Type):
    """numba's name for the vector."""


_lanes = LanesType("lanes")
_numba.register_model(LanesType)(
    lambda manager, kind: _numba.models.PrimitiveModel(manager, kind, _REGISTER)
)


def _spread(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The values as vectors; a number goes into every lane."""
    return [
        value
        if kind == _lanes
        else Vectors(builder).repeat(context.cast(builder, value, kind, types.float32), LANES)
        for kind, value in zip(kinds, values, strict=True)
    ]


def _define(function: Any, arity: int, emit: Callable[..., Any], returns: Any = _lanes) -> Any:
    """Make `function` work lane by lane, by `emit(builder, *vectors)`, if any argument is one."""

    def typed(*kinds: Any) -> Any:
        return returns if _lanes in kinds else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_spread(context, builder, signature.args, values))

    typers = [lambda a: typed(a), lambda a, b: typed(a, b), None, lambda a, b, c, d: typed(a, b)]
    _numba.type_callable(function)(lambda _: typers[arity - 1])
    rest = [types.Any] * (arity - 1)
    _numba.lower_builtin(function, LanesType, *rest)(lower)
    if arity > 1:
        _numba.lower_builtin(function, types.Number, LanesType, *rest[1:])(lower)
    return function


def _named(name: str) -> Any:
    def function(*_: Any) -> Any:
        raise TypeError(f"{name} is only for compiled code")

    function.__name__ = function.__qualname__ = name
    return function


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _llvm(name: str) -> Callable[..., Any]:
    return lambda builder, a: Vectors(builder).call(f"llvm.{name}.v{LANES}f32", _REGISTER, a)


def _if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _bits(builder: Any, a: Any, b: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(LANES)), I64)


def _zipped(start: int) -> Callable[..., Any]:
    order = [start + n // 2 + n % 2 * LANES for n in range(LANES)]
    return lambda builder, a, b: Vectors(builder).pick(a, b, order)


for _operator, _name in [("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")]:
    _define(getattr(operator, _operator), 2, _arithmetic(_name))

absolute = _define(_named("absolute"), 1, _llvm("fabs"))
floor = _define(_named("floor"), 1, _llvm("floor"))
sqrt = _define(_named("sqrt"), 1, _llvm("sqrt"))
minimum = _define(_named("minimum"), 2, lambda builder, a, b: _if_less(builder, a, b, a, b))
maximum = _define(_named("maximum"), 2, lambda builder, a, b: _if_less(builder, b, a, a, b))
if_less = _define(_named("if_less"), 4, _if_less)
"""`if_less(a, b, then, otherwise)`."""
at_least = _define(_named("at_least"), 2, _bits, types.int64)
"""An integer with a bit for each lane in which `a >= b`."""
zip_low = _define(_named("zip_low"), 2, _zipped(0))
"""The first halves of two vectors, lane about; `zip_high` takes the second halves."""
zip_high = _define(_named("zip_high"), 2, _zipped(LANES // 2))


@intrinsic
def filled(_, value):  # type: ignore[no-untyped-def]
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, signature.args, values)[0]

    return _lanes(value), emit


def _address(context: Any, builder: Any, kind: Any, values: Any) -> Any:
    [array], (row, column) = arrays_of(context, builder, [kind], values[:1]), values[1:3]
    height, width = cgutils.unpack_tuple(builder, array.shape)
    if context.enable_boundscheck:
        for index, size in (row, height), (column, width), (builder.add(column, I64(15)), width):
            cgutils.do_boundscheck(context, builder, index, size)
    return builder.gep(array.data, [builder.add(builder.mul(row, width), column)])


@intrinsic
def load(_, array, row, column):  # type: ignore[no-untyped-def]
    """`array[row, column : column + LANES]`, of a C-contiguous float32 array."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return Vectors(builder).load(_REGISTER, _address(context, builder, array, values), I32(0))

    return _lanes(array, types.int64, types.int64), emit


@intrinsic
def store(_, array, row, column, vector):  # type: ignore[no-untyped-def]
    """The inverse of `load`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values)
        builder.store(values[3], builder.bitcast(address, _REGISTER.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64, _lanes), emit
