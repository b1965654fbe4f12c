"""Times exported libraries beside the JIT, and gives their size beyond the weights.

Both come from one saved graph, and must give the same bits. The difference sought is smaller than a shared
machine's drift, so they take short turns in one process, and the figure is the median over pairs of turns.
"""

import argparse
import contextlib
import ctypes
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import fuse_graph
from bench import catalog, program
from bench.catalog import Model
from bench.outputs import Arrays, RunError
from bench.speed import describe_cpu, positive

LINE_BYTES = 64
WORKERS_SLEEP_SECONDS = 0.003
PAIRS_IN_A_ROUND = 8


def aligned_zeros(like: NDArray[np.generic]) -> NDArray[np.generic]:
    """On a cache line, as the tensors of `fuse-graph bench` are."""
    memory = np.zeros(like.nbytes + LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % LINE_BYTES
    return memory[start : start + like.nbytes].view(like.dtype).reshape(like.shape)


def addresses(arrays: Arrays) -> ctypes.Array[ctypes.c_void_p]:
    return (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


class Library:
    """An open model from a libnet.so."""

    def __init__(self, path: Path, threads: int, inputs: Arrays, outputs_like: Arrays) -> None:
        self.code = ctypes.CDLL(str(path))
        self.code.net_open.restype = self.code.net_run.restype = ctypes.c_char_p
        self.inputs = [aligned_zeros(given) for given in inputs]
        for copy, given in zip(self.inputs, inputs, strict=True):
            copy[...] = given
        self.outputs = [aligned_zeros(like) for like in outputs_like]
        self.model = ctypes.c_void_p()
        self.arguments = (self.model, addresses(self.inputs), addresses(self.outputs))
        if error := self.code.net_open(threads, ctypes.byref(self.model)):
            raise RunError(error.decode())

    def close(self) -> None:
        self.code.net_close(self.model)

    def run(self) -> None:
        if error := self.code.net_run(*self.arguments):
            raise RunError(error.decode())


def turn_ms(run: Callable[[], object]) -> float:
    """The first run wakes the workers and fills the caches."""
    time.sleep(WORKERS_SLEEP_SECONDS)
    run()
    start = time.perf_counter()
    run()
    return 1000 * (time.perf_counter() - start)


def time_pairs(graph: Path, path: Path, model: Model, threads: int) -> list[tuple[float, float]]:
    """Milliseconds of the JIT and of the library, both newly opened."""
    jit = fuse_graph.load(graph, threads=threads)
    names = [port.name for port in jit.inputs]
    inputs = [np.load(input_path) for input_path in model.input_paths]
    wanted = jit.run(dict(zip(names, inputs, strict=True)))
    with contextlib.closing(Library(path, threads, inputs, wanted)) as library:
        run_jit = partial(jit.run, dict(zip(names, library.inputs, strict=True)))
        pairs = [(turn_ms(run_jit), turn_ms(library.run)) for _ in range(PAIRS_IN_A_ROUND)]
        if [output.tobytes() for output in library.outputs] != [output.tobytes() for output in wanted]:
            raise RunError(f"the library of {model.name} does not give the bits of the JIT")
        return pairs


def code_bytes(path: Path) -> int:
    """The size of a library without its weights, which have a section to themselves."""
    sections = subprocess.run(["size", "-A", path], capture_output=True, text=True, check=True).stdout
    weights = next(line.split()[1] for line in sections.splitlines() if line.startswith(".lrodata"))
    return path.stat().st_size - int(weights)


def print_rows(model: Model, thread_counts: list[int], rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        graph, path = Path(folder) / "out.fb", Path(folder) / "libnet.so"
        program.call(model.path, *program.dimension_options(model), "-o", graph)
        program.call("export", graph, "-o", path)
        for threads in thread_counts:
            pairs = [pair for _ in range(rounds) for pair in time_pairs(graph, path, model, threads)]
            jit_ms, library_ms = (statistics.median(times) for times in zip(*pairs, strict=True))
            difference = statistics.median(library / jit for jit, library in pairs) - 1
            print(
                f"| {model.name} | {threads} | {jit_ms:.3f} | {library_ms:.3f} "
                f"| {difference:+.1%} | {code_bytes(path) / 1e6:.2f} |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-export", description=__doc__)
    parser.add_argument("names", nargs="*", default=["networks"], help="models or groups (default: networks)")
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2], help="default: 1 2")
    parser.add_argument("--rounds", type=positive, default=8, help="how often each is opened (default: 8)")
    arguments = parser.parse_args()
    models = catalog.select(arguments.names)
    catalog.export_missing(models)
    print(f"{describe_cpu()}\n")
    print("| Model | Threads | JIT, ms | Library, ms | Difference | MB beyond the weights |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    try:
        for model in models:
            print_rows(model, arguments.threads, arguments.rounds)
    except RunError as fault:
        sys.exit(str(fault))


if __name__ == "__main__":
    main()
