"""Numba building blocks that look at 8 or 64 bytes at once.

They emit portable LLVM vector code, which becomes AVX-512, AVX2 or NEON on the machine that runs it.
Only `eight_heads` is tied to an instruction set.
None checks bounds: the caller makes sure that the bytes exist.
"""

import contextlib
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.codegen import get_host_cpu_features
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys
from numba.extending import intrinsic as numba_intrinsic
from numpy.typing import NDArray

# Signed index arithmetic in kernels: mixing int64 with uint64 would give Numba a float.
I64: Any = np.int64

Bytes = NDArray[np.uint8]
Bits = NDArray[np.uint64]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])

U64 = np.uint64
ZERO, ONE = U64(0), U64(1)
GOLDEN = U64(0x9E3779B97F4A7C15)

CASE = U64(0x2020202020202020)

_FEATURES = numba.config.CPU_FEATURES
CAN_SHUFFLE = "+avx512vbmi2" in (get_host_cpu_features() if _FEATURES is None else _FEATURES)

_I8, _I64 = ir.IntType(8), ir.IntType(64)
_VECTOR = ir.VectorType(_I8, 64)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, with two changes."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Start only the runtime. Numba would import its whole compiler first, which doubles a short run."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Notice edits to inlined steps in other files too. Numba watches only the kernel's own file."""
        steps = [
            value.py_func for value in self._py_func.__globals__.values() if isinstance(value, Dispatcher)
        ]
        files = sorted({__file__, *(step.__code__.co_filename for step in steps)})
        return super()._index_key(signature, codegen), tuple(map(os.path.getmtime, files))


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # no folder can be written to, so compile in every process
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A step of a kernel. It may not allocate, which spares its arrays Numba's atomic reference counts."""
    return cast(Function, numba.njit(forceinline=True, _nrt=False, error_model="numpy")(function))


def _intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], numba_intrinsic(function))


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    byte = builder.gep(builder.bitcast(data, _I8.as_pointer()), [args[1]])
    return builder.bitcast(byte, kind.as_pointer())


def _splat(builder: Any, value: Any, bits: int = 512) -> Any:
    lanes = bits // value.type.width
    empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, value, _I64(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), lanes), None))


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


@_intrinsic
def between(_: Any, array: Any, at: Any, low: Any, high: Any) -> Any:
    """Bit i is set where low <= array[at + i] <= high, for the 64 bytes from `at`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block = builder.load(_address(context, builder, signature, args, _VECTOR), align=1)
        shifted = builder.sub(block, _splat(builder, args[2]))
        inside = builder.icmp_unsigned("<=", shifted, _splat(builder, builder.sub(args[3], args[2])))
        return builder.bitcast(inside, _I64)

    return types.uint64(array, types.int64, types.uint8, types.uint8), emit


@inline
def equal(array: Bytes, at: int, byte: int) -> Any:
    """Bit i is set where array[at + i] == byte."""
    return between(array, at, byte, byte)


@_intrinsic
def load8(_: Any, array: Any, at: Any) -> Any:
    """The eight bytes from byte offset `at` as a little-endian integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, _I64), align=1)

    return types.uint64(array, types.int64), emit


@_intrinsic
def equal4(_: Any, array: Any, at: Any, value: Any) -> Any:
    """Bit i is set where the i-th of the four 64-bit words from byte offset `at` equals `value`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        four = builder.load(_address(context, builder, signature, args, ir.VectorType(_I64, 4)), align=8)
        same = builder.icmp_unsigned("==", four, _splat(builder, args[2], 256))
        return builder.zext(builder.bitcast(same, ir.IntType(4)), _I64)

    return types.uint64(array, types.int64, types.uint64), emit


@_intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start loading the cache line at byte offset `at`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, flag = _address(context, builder, signature, args, _I8), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])
        return context.get_dummy_value()

    return types.void(array, types.int64), emit


@_intrinsic
def copy64(_: Any, source: Any, at: Any, target: Any, to: Any) -> Any:
    """Copy 64 bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block = builder.load(_address(context, builder, signature, args, _VECTOR), align=1)
        second = signature.replace(args=signature.args[2:])
        builder.store(block, _address(context, builder, second, args[2:], _VECTOR), align=1)
        return context.get_dummy_value()

    return types.void(source, types.int64, target, types.int64), emit


@_intrinsic
def eight_heads(
    _: Any, data: Any, at: Any, starts: Any, inside: Any, after: Any, skip: Any, out: Any, to: Any
) -> Any:
    """For eight set bits of `starts`, after the first `skip`, store heads in out[0] and positions in out[1].

    A head is a run's first eight bytes with bit 0x20 set, and zeros from where the run ends. `inside` and
    `after` mark the bytes that continue a run among the 128 from `at`. Needs CAN_SHUFFLE.
    """

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        _, at, starts, inside, after, skip, out, to = args
        bits, lanes = ir.VectorType(ir.IntType(1), 64), ir.VectorType(_I64, 8)
        source = _address(context, b, signature, args, _VECTOR)
        flagged = []  # bit 0x20 of each byte now says whether it continues a run
        for half, mask in enumerate((inside, after)):
            block = b.or_(b.load(b.gep(source, [_I64(half)]), align=1), _VECTOR([0x20] * 64))
            flagged.append(b.select(b.bitcast(mask, bits), block, b.xor(block, _VECTOR([0x20] * 64))))
        every = _VECTOR(list(range(64)))
        found = _call(b, "llvm.x86.avx512.mask.compress.v64i8", every, _VECTOR(None), b.bitcast(starts, bits))
        which = b.add(_VECTOR([byte // 8 for byte in range(64)]), _splat(b, b.trunc(skip, _I8)))
        where = b.add(_call(b, "llvm.x86.avx512.permvar.qi.512", found, which), _VECTOR(list(range(8)) * 8))
        raw = b.bitcast(_call(b, "llvm.x86.avx512.vpermi2var.qi.512", flagged[0], where, flagged[1]), lanes)
        stops = b.and_(b.not_(raw), lanes([int(CASE) - 0x20] * 8))
        keep = b.sub(b.lshr(b.and_(stops, b.neg(stops)), lanes([5] * 8)), lanes([1] * 8))
        heads = b.and_(b.or_(raw, lanes([int(CASE)] * 8)), keep)
        positions = b.add(b.and_(b.bitcast(where, lanes), lanes([0xFF] * 8)), _splat(b, at))
        target = context.make_array(signature.args[6])(context, b, out)
        for start, values in ((to, heads), (b.add(to, b.extract_value(target.shape, 1)), positions)):
            b.store(values, b.bitcast(b.gep(target.data, [start]), lanes.as_pointer()), align=8)
        return context.get_dummy_value()

    word, index = types.uint64, types.int64
    return types.void(data, index, word, word, word, index, out, index), emit


@_intrinsic
def lowest(_: Any, bits: Any) -> Any:
    """The index of the lowest set bit, or 64 if there is none."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.Constant(ir.IntType(1), 0))

    return types.int64(types.uint64), emit


@_intrinsic
def popcount(_: Any, bits: Any) -> Any:
    """The number of set bits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.uint64), emit


@inline
def below(count: int) -> Any:
    """The `count` lowest bits, for a count under 64."""
    return (ONE << U64(count)) - ONE


@inline
def mix(value: Any) -> Any:
    """SplitMix64's finalizer: a bijection in which every output bit depends on every input bit."""
    value = (value ^ (value >> U64(30))) * U64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> U64(27))) * U64(0x94D049BB133111EB)
    return value ^ (value >> U64(31))


@inline
def extend_key(key: Any, token: Any) -> Any:
    """The hash of a sequence with one more token. It is never zero, which stands for no key."""
    return mix(key * GOLDEN + token) | ONE


def byte_set(members: bytes) -> Flags:
    """A look-up table that is true for these bytes."""
    table = np.zeros(256, np.bool_)
    table[list(members)] = True
    return table


def buffers(strings: Any) -> tuple[Bytes, Ints]:
    """The bytes and offsets of an Arrow string or binary array, without copying the bytes."""
    _, offsets, data = strings.buffers()
    width = np.int64 if str(strings.type).startswith("large") else np.int32
    bounds = np.frombuffer(offsets, width)[strings.offset : strings.offset + len(strings) + 1].astype(
        np.int64
    )
    view = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
    view.flags.writeable = False  # one array type, so that each kernel compiles once
    return view, bounds - bounds[0]
