"""Times whole jobs, whose sizes change from call to call, beside ONNX Runtime and OpenVINO.

A job is a load and then many calls, in a new process. fuse-graph runs a file that was optimized with no sizes
given. Its first run has an empty object cache and other sizes than the timed runs, and is reported apart.
Each other figure is from the quickest of several rounds, in which the runtimes take turns.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench import accuracy, catalog, program, report, workloads
from bench.job_process import LOADERS
from bench.outputs import Arrays, RunError, compare, expect_same_types
from bench.speed import describe_cpu, positive
from bench.workloads import Job

REFERENCE = "ONNX Runtime"
FIRST_SEED, TIMED_SEED = 1, 2


@dataclass(frozen=True, order=True)
class Figures:
    seconds: float
    p99_ms: float
    peak_mb: float


@dataclass(frozen=True)
class Result:
    job: Job
    optimize_seconds: float
    first: Figures
    best: dict[str, Figures]

    @property
    def ratio(self) -> float:
        peers = [figures.seconds for runtime, figures in self.best.items() if runtime != program.NAME]
        return min(peers) / self.best[program.NAME].seconds


def optimized(path: Path, folder: Path) -> Path:
    return folder / f"{path.stem}.fb"


def run_process(runtime: str, job: Job, folder: Path, threads: int, seed: int) -> Figures:
    paths = [optimized(path, folder) if runtime == program.NAME else path for path in job.paths]
    arguments = [runtime, job.name, str(threads), str(seed), str(folder), *map(str, paths)]
    environment = os.environ | {"FUSE_GRAPH_CACHE": str(folder / "cache"), "ORT_DISABLE_TELEMETRY": "1"}
    command = [sys.executable, "-m", "bench.job_process", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, env=environment)
    if process.returncode != 0:
        raise RunError(f"{runtime} failed on {job.name}: {process.stderr.strip()}")
    return Figures(**json.loads(process.stdout))


def samples(runtime: str, folder: Path) -> Arrays:
    """The outputs that the runtime's last process kept, as one vector."""
    return [np.concatenate([np.load(path).ravel() for path in sorted(folder.glob(f"{runtime}.*.npy"))])]


def compare_samples(job: Job, folder: Path, threads: int) -> None:
    own, wanted = samples(program.NAME, folder), samples(REFERENCE, folder)
    if job.exact_model:
        run_process(REFERENCE, replace(job, model=job.exact_model), folder, threads, TIMED_SEED)
        accuracy.compare_quantized(own, wanted, samples(REFERENCE, folder))
    elif job.is_chaotic:
        expect_same_types(own, wanted)
    else:
        compare(own, wanted, catalog.NETWORK_TOLERANCE)


def first_round(job: Job, folder: Path, threads: int) -> dict[str, Figures]:
    """The figures of the runtimes that can do the job. OpenVINO refuses some models."""
    figures = {}
    for runtime in LOADERS:
        try:
            figures[runtime] = run_process(runtime, job, folder, threads, TIMED_SEED)
        except RunError as fault:
            if runtime in (program.NAME, REFERENCE):
                raise
            print(f"{runtime} is left out: {str(fault).splitlines()[-1]}", file=sys.stderr)
    return figures


def measure(job: Job, threads: int, rounds: int) -> Result:
    print(f"Timing {job.name}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        start = time.perf_counter()
        for path in job.paths:
            program.call(path, "-o", optimized(path, folder), cache="off")
        optimize_seconds = time.perf_counter() - start
        first = run_process(program.NAME, job, folder, threads, FIRST_SEED)
        best = first_round(job, folder, threads)
        for runtime in (rounds - 1) * list(best):
            best[runtime] = min(best[runtime], run_process(runtime, job, folder, threads, TIMED_SEED))
        compare_samples(job, folder, threads)
    return Result(job, optimize_seconds, first, best)


def row_of(result: Result) -> list[str]:
    figures = result.best.values()
    return [
        result.job.name,
        " / ".join(f"{each.seconds:.2f}" for each in figures),
        f"{result.ratio:.2f}x",
        " / ".join(f"{each.p99_ms:.{0 if each.p99_ms >= 10 else 2}f}" for each in figures),
        " / ".join(f"{each.peak_mb:.0f}" for each in figures),
        f"{result.optimize_seconds:.1f}",
        f"{result.first.seconds:.2f}",
    ]


def main() -> None:
    names = [job.name for job in workloads.JOBS]
    parser = argparse.ArgumentParser(prog="./dev bench jobs", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="default: all")
    parser.add_argument("--threads", type=positive, default=2, help="default: 2")
    parser.add_argument("--rounds", type=positive, default=3, help="default: 3")
    arguments = parser.parse_args()
    jobs = [job for job in workloads.JOBS if job.name in arguments.only]
    sources = [name for job in jobs for name in (job.model, job.model.split(".")[0])]
    catalog.export_missing(model for model in catalog.MODELS if model.name in sources)
    if missing := [job.model for job in jobs if not job.path.exists()]:
        subprocess.run([sys.executable, "-m", "bench.job_models", *missing], check=True)
    results = []
    try:
        for job in jobs:
            results.append(measure(job, arguments.threads, arguments.rounds))
            print(*row_of(results[-1]), sep=" | ", file=sys.stderr)
    except RunError as fault:
        sys.exit(str(fault))
    print(f"{describe_cpu()}; threads: {arguments.threads}. Figures are for {' / '.join(LOADERS)}.\n")
    heading = ["Job", "Seconds", "Ratio", "99th percentile, ms", "Peak MB", "Optimize, s", "First run, s"]
    print(report.table([heading, *map(row_of, results)]))
    print(f"\nGeometric mean: {statistics.geometric_mean(result.ratio for result in results):.2f}x")


if __name__ == "__main__":
    main()
