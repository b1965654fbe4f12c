"""Times RapidOCR and Magika, unmodified, on fuse-graph's InferenceSession and on ONNX Runtime.

Each time is that of a new process, from starting the application to its last answer. fuse-graph loads the
applications' own ONNX files. Its first run has an empty object cache and other inputs, and is reported apart.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from typing import Any

from bench import program, report
from bench.application_process import APPLICATIONS
from bench.jobs import FIRST_SEED, REFERENCE, TIMED_SEED
from bench.speed import describe_cpu, positive


def run_process(runtime: str, name: str, seed: int, cache: str) -> Any:
    environment = os.environ | {"FUSE_GRAPH_CACHE": cache, "ORT_DISABLE_TELEMETRY": "1"}
    command = [sys.executable, "-m", "bench.application_process", runtime, name, str(seed)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True).stdout)


def measure(name: str, rounds: int) -> list[str]:
    with tempfile.TemporaryDirectory() as cache:
        first = run_process(program.NAME, name, FIRST_SEED, cache)
        turns = [
            [run_process(runtime, name, TIMED_SEED, cache) for runtime in (program.NAME, REFERENCE)]
            for _ in range(rounds)
        ]
    ours, theirs = (min(runs, key=lambda run: run["seconds"]) for runs in zip(*turns, strict=True))
    same = sum(a == b for a, b in zip(ours["answers"], theirs["answers"], strict=True))
    return [
        name,
        f"{ours['seconds']:.2f} / {theirs['seconds']:.2f}",
        f"{theirs['seconds'] / ours['seconds']:.2f}x",
        f"{ours['peak_mb']:.0f} / {theirs['peak_mb']:.0f}",
        f"{first['seconds']:.2f}",
        f"{same} of {len(theirs['answers'])}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench applications", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=list(APPLICATIONS), default=list(APPLICATIONS), help="default: all"
    )
    parser.add_argument("--rounds", type=positive, default=2, help="default: 2")
    arguments = parser.parse_args()
    rows = [measure(name, arguments.rounds) for name in arguments.only]
    print(f"{describe_cpu()}. Figures are for {program.NAME} / {REFERENCE}.\n")
    print(
        report.table([["Application", "Seconds", "Ratio", "Peak MB", "First run, s", "Same answers"], *rows])
    )


if __name__ == "__main__":
    main()
