"""From what callers pass to what the native module takes."""

import os
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuse_graph._native import Error

Path: TypeAlias = str | os.PathLike[str]
Precision: TypeAlias = Literal["f32", "bf16", "int8"] | None
Weights: TypeAlias = Literal["f16", "int8", "int4"] | None
Shapes: TypeAlias = Mapping[str, Sequence[int]] | None
Dims: TypeAlias = Mapping[str, int] | None
DimLists: TypeAlias = Mapping[str, int | Sequence[int]] | None


def encode(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise Error(
            f"the path {reprlib.repr(path)} holds a null character; give a file's name, not its contents"
        )
    return encoded


def names(outputs: Sequence[str]) -> list[str]:
    if isinstance(outputs, str):
        raise TypeError(f"outputs must be a list of names, as in [{outputs!r}]")
    return list(outputs)


def sizes(shapes: Shapes, dims: Dims) -> tuple[dict[str, list[int]], dict[str, int]]:
    return {name: list(shape) for name, shape in (shapes or {}).items()}, dict(dims or {})


def size_lists(shapes: Shapes, dims: DimLists) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
    lists = {name: np.atleast_1d(given).tolist() for name, given in (dims or {}).items()}
    return sizes(shapes, None)[0], lists


def dense(name: str, value: ArrayLike) -> NDArray[Any]:
    """Copies only an array that is not in C order, aligned and in this machine's byte order."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        raise Error(f"input {name!r} holds {array.dtype}, which is not supported")
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def arrays(inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
    if not isinstance(inputs, Mapping):
        raise TypeError(f"the inputs come first, by name, as in run({{'x': array}}); got {type(inputs)}")
    return {name: dense(name, value) for name, value in inputs.items()}
