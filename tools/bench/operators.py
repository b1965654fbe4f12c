"""Times single operators beside ONNX Runtime and OpenVINO, through each runtime's Python API.

Outputs are first compared with those of ONNX Runtime without its optimizations, some of which round operands.
OpenVINO is left out if it refuses a model or gets it wrong, and for 64-bit numbers, which it narrows.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from bench import catalog, operator_draws, program, report  # noqa: F401, since importing adds its models.
from bench.job_process import LOADERS, Run
from bench.operator_models import CASES, Graph
from bench.outputs import RunError, compare
from bench.peers import OnnxRuntime, OpenVino
from bench.speed import describe_cpu, positive, take_turns
from bench.workloads import Inputs

TURN_SECONDS = 0.04
FLOAT16_TOLERANCE = 2e-3


@dataclass(frozen=True)
class Result:
    name: str
    milliseconds: dict[str, float]  # By runtime.
    compile_seconds: float

    @property
    def ratio(self) -> float:
        peers = [time for name, time in self.milliseconds.items() if name != program.NAME]
        return min(peers) / self.milliseconds[program.NAME]


def median_ms(run: Run, inputs: Inputs, runs: int) -> float:
    run(inputs)
    times: list[float] = []
    while len(times) < runs or sum(times) < TURN_SECONDS:
        start = time.perf_counter()
        run(inputs)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def measure(name: str, folder: Path, threads: int, rounds: int) -> Result:
    build, dtype = CASES[name]
    graph = Graph(dtype)
    path = str(folder / "operator.onnx")
    onnx.save(graph.model(build(graph)), path)
    tolerance = FLOAT16_TOLERANCE if graph.dtype == np.float16 else catalog.NETWORK_TOLERANCE
    runs = {OnnxRuntime.name: LOADERS[OnnxRuntime.name]()(path, threads)}
    plain = onnxruntime.SessionOptions()
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    wanted = onnxruntime.InferenceSession(path, plain).run(None, graph.inputs)

    load = LOADERS[program.NAME]()
    start = time.perf_counter()
    runs[program.NAME] = load(path, threads)
    compile_seconds = time.perf_counter() - start
    compare(runs[program.NAME](graph.inputs), wanted, tolerance)

    if graph.dtype.itemsize < 8:
        try:
            run = LOADERS[OpenVino.name]()(path, threads)
            compare(run(graph.inputs), wanted, tolerance)
            runs[OpenVino.name] = run
        except (RuntimeError, RunError) as fault:
            print(f"{name}: OpenVINO is left out: {str(fault).splitlines()[0]}", file=sys.stderr)
    timers = {runtime: partial(median_ms, run, graph.inputs) for runtime, run in runs.items()}
    return Result(name, take_turns(timers, 2, rounds), compile_seconds)


def row_of(result: Result) -> list[str]:
    runtimes = (OnnxRuntime.name, OpenVino.name, program.NAME)
    times = [f"{result.milliseconds[name]:.2f}" if name in result.milliseconds else "-" for name in runtimes]
    return [result.name, *times, f"{result.ratio:.2f}x", f"{result.compile_seconds:.2f}"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench operators", description=__doc__)
    parser.add_argument(
        "prefixes", nargs="*", default=[""], help="how the models' names start (default: all)"
    )
    parser.add_argument("--threads", type=positive, default=1, help="default: 1")
    parser.add_argument("--rounds", type=positive, default=2, help="turns for each runtime (default: 2)")
    arguments = parser.parse_args()
    names = [name for name in CASES if name.startswith(tuple(arguments.prefixes))]
    if not names:
        parser.error(f"no model has such a name. There are: {' '.join(CASES)}")
    os.environ["FUSE_GRAPH_CACHE"] = "off"
    results = []
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            try:
                results.append(measure(name, Path(folder), arguments.threads, arguments.rounds))
            except RunError as fault:
                print(f"{name} failed: {fault}", file=sys.stderr)
    results.sort(key=lambda result: result.ratio)
    print(f"{describe_cpu()}; threads: {arguments.threads}. Times are milliseconds.\n")
    heading = ["Model", OnnxRuntime.name, OpenVino.name, program.NAME, "Ratio", "Compile, s"]
    print(report.table([heading, *map(row_of, results)]))
    # A mean that left out a failed model would flatter.
    if len(results) < len(names):
        return 1
    print(f"\nGeometric mean: {statistics.geometric_mean(result.ratio for result in results):.2f}x")
    return 0


if __name__ == "__main__":
    sys.exit(main())
