"""fuse-graph, driven through its command line."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.catalog import CACHE, Model
from bench.outputs import Arrays, RunError

NAME = "fuse-graph"
PRECISIONS = ("f32", "bf16")
PROGRAM = Path(__file__).parents[2] / "build/bin/fuse-graph"


def call(*arguments: str | Path, cache: str | Path = CACHE / "objects") -> str:
    """A cache of "off" makes the program compile every kernel."""
    environment = os.environ | {"FUSE_GRAPH_CACHE": str(cache)}
    result = subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, env=environment)
    if result.returncode != 0:
        raise RunError(f"`{NAME} {arguments[0]}` ended with {result.returncode}: {result.stderr.strip()}")
    return result.stdout


def repeat(option: str, values: Sequence[str | Path]) -> list[str | Path]:
    return [word for value in values for word in (option, value)]


def dimension_options(model: Model) -> list[str | Path]:
    return repeat("--dim", [f"{name}={size}" for name, size in model.dimensions.items()])


def precision_options(precision: str) -> list[str | Path]:
    return [] if precision == "f32" else ["--precision", precision]


def optimize_options(model: Model, precision: str) -> list[str | Path]:
    return dimension_options(model) + precision_options(precision)


def run_options(model: Model, threads: int, names: Sequence[str] = ()) -> list[str | Path]:
    """The inputs need their names where they are in another order, as after MNN's converter."""
    named = [f"{name}={path}" for name, path in zip(names, model.input_paths, strict=False)]
    return [*repeat("--input", named or model.input_paths), "--threads", str(threads)]


def run(graph: Path, options: Sequence[str | Path]) -> Arrays:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        call("run", graph, *options, "--output-dir", folder)
        return [np.load(folder / f"output_{index}.npy") for index, _ in enumerate(folder.iterdir())]


def outputs(graph: Path, model: Model, threads: int, names: Sequence[str] = ()) -> Arrays:
    return run(graph, run_options(model, threads, names))


def flops_and_peak(graph: Path, model: Model, threads: int) -> tuple[int, float]:
    """The graph's arithmetic operations, and the CPU's peak in GFLOP/s."""
    report = json.loads(
        call("bench", graph, *run_options(model, threads), "--runs", "1", "--profile", "--json")
    )
    return sum(kernel["flops"] for kernel in report["kernels"]), report["peak_gflop_per_s"]


def kernel_count(graph: Path) -> int:
    return len(json.loads(call("dump", graph, "--format", "json"))["kernels"])
