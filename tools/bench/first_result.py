"""Times a whole `fuse-graph run` of an optimized file beside ONNX Runtime's load and first run.

fuse-graph's figure is the life of its process, with its object cache warm. ONNX Runtime's is taken inside a
new process each time, and leaves out starting Python and loading the library. Both find their files in the
page cache. Each figure is the lowest of several rounds.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench import accuracy, catalog, program, report
from bench.catalog import Model
from bench.outputs import RunError
from bench.peers import OnnxRuntime
from bench.speed import describe_cpu, positive


def peer_first_result(model: Model, threads: int) -> float:
    start = time.perf_counter()
    peer = OnnxRuntime(model, threads)
    peer.outputs()
    return time.perf_counter() - start


def own_seconds(graph: Path, model: Model, threads: int) -> float:
    start = time.perf_counter()
    program.call("run", graph, *program.run_options(model, threads), "--output-dir", graph.parent)
    return time.perf_counter() - start


def measure(model: Model, threads: int, rounds: int) -> list[str]:
    print(f"Timing {model.name}", file=sys.stderr)
    peer_times, own_times = [], []
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder) / "out.fb"
        program.call(model.path, *program.dimension_options(model), "-o", graph)
        accuracy.check_for(model, threads)(program.outputs(graph, model, threads))
        for _ in range(rounds):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                peer_times.append(process.submit(peer_first_result, model, threads).result())
            own_times.append(own_seconds(graph, model, threads))
    peer, own = min(peer_times), min(own_times)
    return [model.name, f"{1000 * peer:.0f}", f"{1000 * own:.0f}", f"{peer / own:.2f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev first-result", description=__doc__)
    parser.add_argument("names", nargs="*", default=["resnet50", "bert_base_128"], help="models or groups")
    parser.add_argument("--threads", type=positive, default=2, help="default: 2")
    parser.add_argument("--rounds", type=positive, default=5, help="default: 5")
    arguments = parser.parse_args()
    models = catalog.select(arguments.names)
    catalog.export_missing(models)
    try:
        rows = [measure(model, arguments.threads, arguments.rounds) for model in models]
    except RunError as fault:
        sys.exit(str(fault))
    print(f"{describe_cpu()}; {OnnxRuntime.name} {OnnxRuntime.version}; threads: {arguments.threads}.")
    print("Milliseconds to the first result.\n")
    print(report.table([["Model", OnnxRuntime.name, program.NAME, "Ratio"], *rows]))


if __name__ == "__main__":
    main()
