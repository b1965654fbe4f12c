"""Times fuse-graph beside ONNX Runtime, OpenVINO, MNN and Inductor, and prints the table in Markdown.

Outputs are compared with ONNX Runtime's first. The runtimes then take turns for several rounds. Other work on
the machine only ever adds time, so a runtime's figure is the lowest of its turns' medians.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from bench import accuracy, catalog, chart, cpu, device, program, report
from bench.catalog import Model
from bench.field import field_for
from bench.outputs import RunError
from bench.peers import FuseGraph, Mnn, OnnxRuntime, OpenVino, wait_until_idle
from bench.report import Result, Timing

TURN_MS = 50
FEWEST_RUNS = 2
DEFAULT_NAMES = {"f32": ["networks", "chains"], "bf16": ["networks"]}  # Chains have no products.


def take_turns(timers: Mapping[str, Callable[[int], float]], runs: int, rounds: int) -> dict[str, float]:
    medians: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            wait_until_idle()
            medians[name].append(timer(runs))
    return {name: min(times) for name, times in medians.items()}


def time_graph(graph: Path, model: Model, threads: int, rounds: int, precision: str) -> Timing:
    check = accuracy.check_for(model, threads, precision)
    ours = FuseGraph(model, threads, graph)
    error = check(ours.outputs())
    peers = field_for(model, threads, precision, check)
    runs = max(FEWEST_RUNS, round(TURN_MS / peers.rivals[-1].median_ms(1)))
    timers = {peer.name: peer.median_ms for peer in [*peers.rivals, *peers.others, ours]}
    times = take_turns(timers, runs, rounds)
    rivals = [peer.name for peer in peers.rivals]
    ratio = min(times[name] for name in rivals) / times[program.NAME]
    flops, peak = program.flops_and_peak(graph, model, threads)
    return Timing(times, rivals, ratio, error, flops / times[program.NAME] / 1e6, peak, peers.notes)


def measure(model: Model, thread_counts: Sequence[int], rounds: int, precision: str) -> Result:
    print(f"Timing {model.name}", file=sys.stderr)
    result = Result(model.name, model.group)
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder) / "out.fb"
        try:
            start = time.perf_counter()
            program.call(model.path, *program.optimize_options(model, precision), "-o", graph, cache="off")
            result.optimize_seconds = time.perf_counter() - start
            result.kernels = program.kernel_count(graph)
            result.timings = {
                threads: time_graph(graph, model, threads, rounds, precision) for threads in thread_counts
            }
        except RunError as fault:
            result.failure = str(fault)
            print(f"{model.name} failed: {fault}", file=sys.stderr)
    return result


def describe_cpu() -> str:
    """A virtual machine's name for its CPU is often vague, so the family and instruction sets go with it."""
    sets = {"AVX-512": "avx512f" in cpu.FLAGS, "VNNI": cpu.HAS_VNNI, "bf16": cpu.HAS_BF16, "AMX": cpu.HAS_AMX}
    features = ", ".join(name if present else f"no {name}" for name, present in sets.items())
    name, family, model = (cpu.FACTS[fact] for fact in ("model name", "cpu family", "model"))
    return f"{name} (family {family}, model {model}, {features})"


def runtime_versions() -> dict[str, str]:
    command = ["git", "describe", "--always", "--dirty"]
    commit = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True).stdout.strip()
    return {peer.name: peer.version for peer in (OnnxRuntime, OpenVino, Mnn)} | {program.NAME: commit}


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
    parser.add_argument("names", nargs="*", help="models or groups (default: networks, and in f32 chains)")
    parser.add_argument(
        "--precision",
        choices=program.PRECISIONS,
        default="f32",
        help="bf16 is timed beside OpenVINO's bf16 (default: f32)",
    )
    parser.add_argument(
        "--device",
        metavar="opencl[:N]",
        help="time the chains, or the named models, on that device beside their unfused graphs",
    )
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2], help="default: 1 2")
    parser.add_argument("--rounds", type=positive, default=10, help="turns for each runtime (default: 10)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures to FILE")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the first group's ratios as SVG")
    arguments = parser.parse_args()
    if arguments.device and (arguments.json or arguments.chart):
        parser.error("--json and --chart are for the comparison with other runtimes, and not for --device")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    usual = ["chains"] if arguments.device else DEFAULT_NAMES[arguments.precision]
    models = catalog.select(arguments.names or usual, arguments.precision)
    catalog.export_missing(models)
    if arguments.device:
        print(device.markdown(models, arguments.device, arguments.precision, arguments.rounds))
        return 0
    machine, versions = describe_cpu(), runtime_versions()
    results = [measure(model, arguments.threads, arguments.rounds, arguments.precision) for model in models]
    print(report.markdown(results, arguments.threads, machine, versions, arguments.precision))
    if arguments.chart:
        first = [result for result in results if result.group == results[0].group]
        arguments.chart.write_text(chart.svg(first, arguments.threads))
    if arguments.json:
        figures = {
            "cpu": machine,
            "versions": versions,
            "precision": arguments.precision,
            "results": [asdict(result) for result in results],
        }
        arguments.json.write_text(json.dumps(figures, indent=2) + "\n")
    return 1 if any(result.failure for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
