"""The command line's jobs on files. `shapes` and `dims` size what a model leaves open, as in `load`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fuse_graph import _native
from fuse_graph._arguments import (
    DimLists,
    Inputs,
    Path,
    Precision,
    Ranges,
    Shapes,
    Weights,
    encode,
    options,
    size_lists,
)


@dataclass(frozen=True)
class Summary:
    """What optimizing did to one graph. Traffic is the size of the operands and results of its commands."""

    commands_before: int
    commands_after: int
    traffic_bytes_before: int
    traffic_bytes_after: int
    arena_bytes: int


@dataclass(frozen=True)
class CheckReport:
    """True if the check passed.

    It is false if there is a difference, and also if there is none but the comparison proves nothing, as when
    every output is zero. `inconclusive` is true in that second case.
    """

    passed: bool
    inconclusive: bool
    text: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Boundary:
    """A value that goes through memory, with the source nodes on both sides."""

    value: str
    bytes: int
    writers: list[str]
    readers: list[str]
    code: str
    reason: str


@dataclass(frozen=True)
class Explanation:
    summary: str
    boundaries: list[Boundary]
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


def optimize(
    path: Path,
    output: Path,
    *,
    shapes: Shapes = None,
    dims: DimLists = None,
    ranges: Ranges = None,
    data_sizes: Mapping[str, int] | None = None,
    outputs: Sequence[str] = (),
    const: Inputs | None = None,
    cpu: str = "native",
    precision: Precision = None,
    weights: Weights = None,
    disable_passes: Sequence[str] = (),
    threads: int | None = None,
    tune: bool = False,
) -> list[Summary]:
    """Writes the fused model to `output`, and returns a summary for each of its graphs.

    Dimensions that are given no size stay open, and the file then takes any size.

    Args:
        ranges: The lowest and highest size to expect of open dimensions, as a hint for compiling ahead.
        data_sizes: The largest to expect of sizes that come from the data, as a like hint.
        dims: A list of sizes makes a graph for each, over one copy of the weights.
        outputs: Cuts the model at these values.
        const: Replaces these inputs with constants.
        cpu: "native", "avx2", "avx512", or LLVM's name for a CPU.
        precision: Of the operands of matmuls and convolutions, as in `load`.
        weights: The form in which to store an ONNX model's large weights, as in `load`.
        disable_passes: The optimizer's passes to skip.
        threads: For optimizing, compiling and tuning.
        tune: Chooses schedules by timing them on this machine.
    """
    given = options(
        shapes=shapes,
        dims=size_lists(dims),
        ranges=ranges,
        data_sizes=data_sizes or None,
        outputs=outputs,
        const=const,
        cpu=cpu,
        precision=precision,
        weights=weights,
        disable_passes=disable_passes,
        threads=threads,
        tune=tune,
    )
    return [Summary(*row) for row in _native.optimize(encode(path), encode(output), given)]


def check(
    path: Path,
    *,
    against: Path = "",
    inputs: Inputs | None = None,
    shapes: Shapes = None,
    dims: DimLists = None,
    precision: Precision = None,
    weights: Weights = None,
    device: str = "cpu",
) -> CheckReport:
    """Compares each compiled kernel, and then the outputs, with the reference interpreter.

    Args:
        against: The model that the file was made from, to compare with too.
        inputs: Those that are left out get seeded values.
    """
    given = options(
        inputs=inputs,
        shapes=shapes,
        dims=size_lists(dims),
        precision=precision,
        weights=weights,
        device=device,
    )
    return CheckReport(*_native.check(encode(path), encode(against), given))


def explain(path: Path, *nodes: str, shapes: Shapes = None, dims: DimLists = None) -> Explanation:
    """Says why values still go through memory: all of them, those at one node, or those between two."""
    text, encoded = _native.explain(encode(path), list(nodes), options(shapes=shapes, dims=size_lists(dims)))
    parsed = json.loads(encoded)
    boundaries = [
        Boundary(
            value=entry["value"]["name"],
            bytes=entry["bytes"],
            writers=entry["from"]["nodes"],
            readers=entry["to"]["nodes"],
            code=entry["code"],
            reason=entry["reason"],
        )
        for entry in parsed["boundaries"]
    ]
    return Explanation(parsed["summary"], boundaries, text)


def report(
    path: Path,
    output: Path,
    *,
    inputs: Inputs | None = None,
    shapes: Shapes = None,
    dims: DimLists = None,
    precision: Precision = None,
    weights: Weights = None,
    threads: int | None = None,
    device: str = "cpu",
) -> None:
    """Times the model, and writes one web page of where its time goes, and of its fusion sets.

    Args:
        inputs: Those that are left out get seeded values.
    """
    given = options(
        inputs=inputs,
        shapes=shapes,
        dims=size_lists(dims),
        precision=precision,
        weights=weights,
        threads=threads,
        device=device,
    )
    _native.report(encode(path), encode(output), given)


def export(
    path: Path,
    output: Path,
    *,
    shapes: Shapes = None,
    dims: DimLists = None,
    ranges: Ranges = None,
    cpu: str = "native",
    precision: Precision = None,
    weights: Weights = None,
) -> None:
    """Writes libNAME.so or NAME.c, which runs the model without fuse-graph, and NAME.h beside it.

    Args:
        ranges: The lowest and highest size of each dimension that stays open.
    """
    given = options(
        shapes=shapes, dims=size_lists(dims), ranges=ranges, cpu=cpu, precision=precision, weights=weights
    )
    _native.export(encode(path), encode(output), given)
