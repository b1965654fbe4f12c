"""From what callers pass to what the native module takes."""

import os
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuse_graph._native import Error

Path: TypeAlias = str | os.PathLike[str]
Contents: TypeAlias = bytes | bytearray | memoryview
Inputs: TypeAlias = Mapping[str, ArrayLike]
Precision: TypeAlias = Literal["f32", "bf16", "int8"] | None
Weights: TypeAlias = Literal["f16", "int8", "int4"] | None
Shapes: TypeAlias = Mapping[str, Sequence[int]] | None
Dims: TypeAlias = Mapping[str, int] | None
DimLists: TypeAlias = Mapping[str, int | Sequence[int]] | None
Ranges: TypeAlias = Mapping[str, tuple[int, int]] | None


def encode(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise Error(
            f"the path {reprlib.repr(path)} holds a null character; give a file's name, not its contents"
        )
    return encoded


def names(given: Sequence[str], option: str = "outputs") -> list[str]:
    if isinstance(given, str):
        raise TypeError(f"{option} must be a list of names, as in [{given!r}]")
    return list(given)


def size_lists(dims: DimLists) -> dict[str, list[int]]:
    return {name: np.atleast_1d(given).tolist() for name, given in (dims or {}).items()}


def options(**given: Any) -> dict[str, Any]:
    """Gives each option in the plain type that the native module reads."""
    plain: dict[str, Any] = {}
    for name, value in given.items():
        if value is None:
            continue
        if name in ("inputs", "const"):
            plain[name] = arrays(value)
        elif name in ("outputs", "disable_passes"):
            plain[name] = names(value, name)
        elif name in ("shapes", "dims", "ranges", "data_sizes"):
            plain[name] = dict(value)
        else:
            plain[name] = value
    return plain


def dense(name: str, value: ArrayLike) -> NDArray[Any]:
    """Copies only an array that is not in C order, aligned and in this machine's byte order."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        raise Error(f"input {name!r} holds {array.dtype}, which is not supported")
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def arrays(inputs: Inputs) -> dict[str, NDArray[Any]]:
    if not isinstance(inputs, Mapping):
        raise TypeError(f"the inputs come first, by name, as in run({{'x': array}}); got {type(inputs)}")
    return {name: dense(name, value) for name, value in inputs.items()}
