"""Loading and running."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuse_graph import _native
from fuse_graph._arguments import Dims, Path, Precision, Shapes, Weights, arrays, encode, names, sizes


@dataclass(frozen=True)
class Port:
    """An input or output. Whatever the model leaves open is None, or the name of a symbolic dimension."""

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | str | None, ...] | None


def numpy_dtype(name: str | None) -> np.dtype[Any] | None:
    """NumPy has no bfloat16, so float32 stands in for it."""
    if name is None:
        return None
    return np.dtype({"bool": "?", "bf16": "f4"}.get(name) or f"{name[0]}{int(name[1:]) // 8}")


class Runner:
    """What a model and a stream have in common."""

    def __init__(self, native: _native.Session | _native.Stream, outputs: list[Port]) -> None:
        self._native = native
        self.outputs = outputs
        self._output_indices = {port.name: index for index, port in enumerate(outputs)}

    def run(
        self,
        inputs: Mapping[str, ArrayLike],
        outputs: Sequence[str] | None = None,
        *,
        seed: int | None = None,
    ) -> list[NDArray[Any]]:
        """Returns new arrays for the named outputs, or for all in the model's order.

        An input is read in place if it is C-contiguous and of the model's dtype. The GIL is released.
        Random operators give other numbers in each run, unless they are given the same `seed`.
        """
        given = arrays(inputs)
        wanted = None if outputs is None else names(outputs)
        for name in wanted or ():
            if name not in self._output_indices:
                raise _native.Error(f"no output is named {name!r}; the outputs are {[*self._output_indices]}")
        results = self._native.run(given, None if seed is None else operator.index(seed) % 2**62)
        return results if wanted is None else [results[self._output_indices[name]] for name in wanted]


class Stream(Runner):
    """What `Model.stream` gives. Its `outputs` are those that it does not carry.

    One thread at a time may run it. A run that raises leaves it as it was.
    """

    def __init__(self, stream: _native.Stream, outputs: list[Port]) -> None:
        super().__init__(stream, [outputs[index] for index in stream.returned()])
        self._stream = stream

    def state(self) -> dict[str, NDArray[Any]]:
        """Returns copies of the carried inputs. A stream that is given them in a run goes on from here."""
        return dict(self._stream.state())


class Model(Runner):
    """What `load` gives. Any number of threads may run it at once."""

    def __init__(self, session: _native.Session) -> None:
        super().__init__(
            session, [Port(name, numpy_dtype(kind), shape) for name, kind, shape in session.outputs()]
        )
        self._session = session
        self.inputs = [Port(name, numpy_dtype(kind), shape) for name, kind, shape in session.inputs()]

    def stream(self, carry: Mapping[str, str] | None = None) -> Stream:
        """Returns a handle whose `run` keeps some outputs as the next run's inputs, such as a cache.

        A carried input starts as zeros, and is empty on any axis whose size is not known. Giving it in a run
        replaces the stream's own. An empty output leaves its input as it was.

        Args:
            carry: The input that each such output becomes. By default, each output whose name starts with
                "present" becomes the like input whose name starts with "past".
        """
        return Stream(_native.Stream(self._session, None if carry is None else dict(carry)), self.outputs)

    def __repr__(self) -> str:
        return f"Model(inputs={self.inputs}, outputs={self.outputs})"


def load(
    path: Path,
    *,
    shapes: Shapes = None,
    dims: Dims = None,
    threads: int | None = None,
    max_shapes: int = 8,
    lazy: bool = False,
    precision: Precision = None,
    weights: Weights = None,
    map: bool = False,
) -> Model:
    """Opens any file that the fuse-graph command takes.

    A model of fixed shapes is compiled now. One with open sizes is compiled on first use, once for each
    wide range of them.

    Args:
        shapes: Fixes the shapes of inputs, by name.
        dims: Fixes the sizes of symbolic dimensions, by name.
        threads: For compiling and for one run. The default is the CPUs that affinity and the cgroup quota
            allow.
        max_shapes: How many sets of input shapes stay compiled, where each needs code of its own.
        lazy: Makes even a model of fixed shapes wait for its first inputs, as it must if their values are
            needed at compile time, like a list of axes.
        precision: Of the operands of matmuls and convolutions. Inputs and outputs keep their types. The
            default is "f32", or whatever a fused file was made with.
        weights: Rounds the large weights of an ONNX model's matmuls and gathers to this form. A precision of
            "int8" makes "int8" the default.
        map: Maps the weights in place of reading them, which is quicker and lets processes share them. While
            the model lives, replace its files only by renaming others over them: writing into one changes the
            results, or kills the process with SIGBUS.
    """
    session = _native.Session(
        encode(path), *sizes(shapes, dims), threads, max_shapes, lazy, precision, map, weights
    )
    return Model(session)
