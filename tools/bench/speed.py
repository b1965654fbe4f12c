"""Times fuse-graph beside ONNX Runtime, OpenVINO and MNN, and prints the table in Markdown.

Outputs are compared with ONNX Runtime's first. The runtimes then take turns for several rounds. Other work on
the machine only ever adds time, so a runtime's figure is the lowest of its turns' medians.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from bench import catalog, chart, program, report
from bench.catalog import Model
from bench.outputs import Arrays, RunError, compare
from bench.peers import PEERS, Mnn
from bench.report import Result, Timing

TURN_MS = 150
FEWEST_RUNS = 2


def wait_until_idle() -> None:
    """A peer's workers spin for a while after a run, and would take cores from the next runtime."""
    interval = 0.02
    for _ in range(100):
        before = time.process_time()
        time.sleep(interval)
        if time.process_time() - before < interval / 10:
            return
    raise RunError("the peers' workers do not go idle")


def take_turns(timers: Mapping[str, Callable[[int], float]], runs: int, rounds: int) -> dict[str, float]:
    medians: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            wait_until_idle()
            medians[name].append(timer(runs))
    return {name: min(times) for name, times in medians.items()}


def mnn_timers(model: Model, threads: int, wanted: Arrays) -> dict[str, Callable[[int], float]]:
    """None if MNN refuses the model or gets it wrong. Even for a chain, it has a network's tolerance."""
    try:
        peer = Mnn(model, threads)
        compare(peer.outputs(), wanted, catalog.NETWORK_TOLERANCE)
    except RunError as fault:
        print(f"MNN is left out of {model.name}: {fault}", file=sys.stderr)
        return {}
    return {peer.name: peer.median_ms}


def time_graph(graph: Path, model: Model, threads: int, rounds: int) -> Timing:
    ours = program.outputs(graph, model, threads)
    peers = [load(model, threads) for load in PEERS]
    wanted = peers[0].outputs()
    error = compare(ours, wanted, model.tolerance)
    for peer in peers[1:]:
        try:
            compare(peer.outputs(), wanted, model.tolerance)
        except RunError as fault:
            raise RunError(f"in {peer.name}, {fault}") from fault

    runs = max(FEWEST_RUNS, round(TURN_MS / peers[-1].median_ms(1)))
    timers: dict[str, Callable[[int], float]] = {peer.name: peer.median_ms for peer in peers}
    timers |= mnn_timers(model, threads, wanted)
    timers[program.NAME] = partial(program.median_ms, graph, model, threads)
    times = take_turns(timers, runs, rounds)
    ratio = min(times[peer.name] for peer in peers) / times[program.NAME]
    flops, peak = program.flops_and_peak(graph, model, threads)
    return Timing(times, ratio, error, flops / times[program.NAME] / 1e6, peak)


def measure(model: Model, thread_counts: Sequence[int], rounds: int) -> Result:
    print(f"Timing {model.name}", file=sys.stderr)
    result = Result(model.name, model.group)
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder) / "out.fb"
        try:
            start = time.perf_counter()
            program.call(model.path, *program.dimension_options(model), "-o", graph, cache="off")
            result.optimize_seconds = time.perf_counter() - start
            result.kernels = program.kernel_count(graph)
            result.timings = {threads: time_graph(graph, model, threads, rounds) for threads in thread_counts}
        except RunError as fault:
            result.failure = str(fault)
            print(f"{model.name} failed: {fault}", file=sys.stderr)
    return result


def describe_cpu() -> str:
    """A virtual machine's name for its CPU is often vague, so the family and vector width go with it."""
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    vectors = "AVX-512" if "avx512f" in facts["flags"].split() else "no AVX-512"
    return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']}, {vectors})"


def runtime_versions() -> dict[str, str]:
    command = ["git", "describe", "--always", "--dirty"]
    commit = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True).stdout.strip()
    return {peer.name: peer.version for peer in (*PEERS, Mnn)} | {program.NAME: commit}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog=f"groups and their models:\n{catalog.listing()}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "names", nargs="*", default=["networks", "chains"], help="models or groups (default: networks chains)"
    )
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2], help="default: 1 2")
    parser.add_argument("--rounds", type=positive, default=4, help="turns for each runtime (default: 4)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures to FILE")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the first group's ratios as SVG")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    models = catalog.select(arguments.names)
    catalog.export_missing(models)
    cpu, versions = describe_cpu(), runtime_versions()
    results = [measure(model, arguments.threads, arguments.rounds) for model in models]
    print(report.markdown(results, arguments.threads, cpu, versions))
    if arguments.chart:
        first = [result for result in results if result.group == results[0].group]
        arguments.chart.write_text(chart.svg(first, arguments.threads))
    if arguments.json:
        figures = {"cpu": cpu, "versions": versions, "results": [asdict(result) for result in results]}
        arguments.json.write_text(json.dumps(figures, indent=2) + "\n")
    return 1 if any(result.failure for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
