"""Loading and running."""

import json
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuse_graph import _native
from fuse_graph._arguments import (
    Contents,
    Dims,
    Inputs,
    Path,
    Precision,
    Shapes,
    Weights,
    arrays,
    encode,
    names,
    options,
)


@dataclass(frozen=True)
class Port:
    """An input or output. Whatever the model leaves open is None, or the name of a symbolic dimension."""

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | str | None, ...] | None


@dataclass(frozen=True)
class StepProfile:
    """One step of a run, which calls a kernel. It has rates only where the sizes are fixed."""

    step: int
    name: str
    kind: str
    nodes: list[str]
    flops: int
    bytes: int
    median_ms: float
    share: float
    calls: int
    gflop_per_s: float | None = None
    gb_per_s: float | None = None


@dataclass(frozen=True)
class Profile:
    """What `fuse-graph bench --profile` prints."""

    median_ms: float
    min_ms: float
    threads: int
    runs: int
    peak_gflop_per_s: float
    peak_gb_per_s: float
    kernels: list[StepProfile]
    device: str | None = None


def ports(described: list["_native._Port"]) -> list[Port]:
    return [
        Port(name, None if code is None else np.dtype(code), None if shape is None else tuple(shape))
        for name, code, shape in described
    ]


class Runner:
    """What a model and a stream have in common."""

    def __init__(
        self, run: Callable[[dict[str, NDArray[Any]], int | None], list[NDArray[Any]]], outputs: list[Port]
    ) -> None:
        self._run = run
        self.outputs = outputs
        self._output_indices = {port.name: index for index, port in enumerate(outputs)}

    def run(
        self,
        inputs: Inputs,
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
        results = self._run(given, None if seed is None else operator.index(seed) % 2**62)
        return results if wanted is None else [results[self._output_indices[name]] for name in wanted]


class Stream(Runner):
    """What `Model.stream` gives. Its `outputs` are those that it does not carry.

    One thread at a time may run it. A run that raises leaves it as it was.
    """

    def __init__(self, stream: "_native._Stream", outputs: list[Port]) -> None:
        super().__init__(partial(_native.run_stream, stream), outputs)
        self._stream = stream

    def state(self) -> dict[str, NDArray[Any]]:
        """Returns copies of the carried inputs. A stream that is given them in a run goes on from here."""
        return _native.stream_state(self._stream)


class Model(Runner):
    """What `load` gives. Any number of threads may run it at once.

    `metadata` has the entries that the model's author added. A pickle holds the whole model, weights
    included, so it opens on any machine.
    """

    def __init__(self, model: Path | Contents, given: dict[str, Any]) -> None:
        if isinstance(model, Contents):
            self._session = _native.open_bytes(model, given)
        else:
            self._session = _native.open_path(encode(model), given)
        inputs, outputs, self.metadata, self._about, is_final = _native.describe(self._session)
        super().__init__(partial(_native.run, self._session), ports(outputs))
        self.inputs = ports(inputs)
        # The other options have left their mark on the snapshot.
        lasting = (
            "threads",
            "max_shapes",
            "lazy",
            "spin",
            "device",
            *(() if is_final else ("precision", "disable_passes")),
        )
        self._lasting_options = {name: given[name] for name in lasting if name in given}

    def __reduce__(self) -> tuple[type["Model"], tuple[bytes, dict[str, Any]]]:
        return Model, (_native.snapshot(self._session), self._lasting_options)

    def profile(self, inputs: Inputs, *, runs: int | None = None) -> Profile:
        """Times whole runs on these inputs, and then each kernel. By default, that takes a few seconds."""
        if runs is not None and runs < 1:
            raise _native.Error(f"runs is {runs}; give 1 or more")
        report = json.loads(_native.profile(self._session, arrays(inputs), runs))
        del report["load_ms"]
        return Profile(**report | {"kernels": [StepProfile(**step) for step in report["kernels"]]})

    def stream(self, carry: Mapping[str, str] | None = None) -> Stream:
        """Returns a handle whose `run` keeps some outputs as the next run's inputs, such as a cache.

        A carried input starts as zeros, and is empty on any axis whose size is not known. Giving it in a run
        replaces the stream's own. An empty output leaves its input as it was.

        Args:
            carry: The input that each such output becomes. By default, each output whose name starts with
                "present" becomes the like input whose name starts with "past".
        """
        stream, returned = _native.open_stream(self._session, None if carry is None else dict(carry))
        return Stream(stream, [self.outputs[index] for index in returned])

    def __repr__(self) -> str:
        return f"Model(inputs={self.inputs}, outputs={self.outputs})"


def load(
    path: Path | Contents,
    *,
    shapes: Shapes = None,
    dims: Dims = None,
    outputs: Sequence[str] = (),
    const: Inputs | None = None,
    threads: int | None = None,
    max_shapes: int = 8,
    lazy: bool = False,
    precision: Precision = None,
    weights: Weights = None,
    disable_passes: Sequence[str] = (),
    device: str = "cpu",
    map: bool = False,
    spin: bool = True,
) -> Model:
    """Opens any file that the fuse-graph command takes, or the bytes of one.

    A model of fixed shapes is compiled now. One with open sizes is compiled on first use, once for each
    wide range of them.

    Args:
        shapes: Fixes the shapes of inputs, by name.
        dims: Fixes the sizes of symbolic dimensions, by name.
        outputs: Cuts an ONNX or MNN model at these values.
        const: Replaces these inputs with constants.
        threads: For compiling and for one run. The default is the CPUs that affinity and the cgroup quota
            allow.
        max_shapes: How many sets of input shapes stay compiled, where each needs code of its own.
        lazy: Makes even a model of fixed shapes wait for its first inputs, as it must if their values are
            needed at compile time, like a list of axes.
        precision: Of the operands of matmuls and convolutions. Inputs and outputs keep their types. The
            default is "f32", or whatever a fused file was made with.
        weights: Rounds the large weights of an ONNX model's matmuls and gathers to this form. A precision of
            "int8" makes "int8" the default.
        disable_passes: The optimizer's passes to skip.
        device: Where the kernels run: "cpu", "opencl" or "opencl:N".
        map: Maps the weights in place of reading them, which is quicker and lets processes share them. While
            the model lives, replace its files only by renaming others over them: writing into one changes the
            results, or kills the process with SIGBUS.
        spin: Whether idle workers spin for a millisecond before they sleep, which makes runs faster.
    """
    given = options(
        shapes=shapes,
        dims=dims,
        outputs=outputs,
        const=const,
        threads=threads,
        max_shapes=max_shapes,
        lazy=lazy,
        precision=precision,
        weights=weights,
        disable_passes=disable_passes,
        device=device,
        map=map,
        spin=spin,
    )
    return Model(path, given)
