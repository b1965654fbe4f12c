"""Times models on an OpenCL device, beside the same graph unfused and beside the device's own buffer copy."""

import json
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from bench import accuracy, program, report
from bench.catalog import Model


@dataclass(frozen=True)
class Profile:
    device: str
    kernels: int
    kernel_ms: float  # By the device's own clock.
    whole_ms: float  # With the transfers of the inputs and outputs.
    moved_bytes: int
    copy_gb_per_s: float


def profile(model: Model, options: Sequence[str]) -> Profile:
    inputs = program.run_options(model, 1)
    figures = json.loads(program.call("bench", model.path, *inputs, *options, "--profile", "--json"))
    kernels = figures["kernels"]
    return Profile(
        figures["device"],
        len(kernels),
        sum(kernel["median_ms"] for kernel in kernels),
        figures["median_ms"],
        sum(kernel["bytes"] for kernel in kernels),
        figures["peak_gb_per_s"],
    )


def markdown(models: Sequence[Model], device: str, precision: str, rounds: int) -> str:
    """Each figure is the best of its turns. The copy reads and writes as many bytes as the fused kernels."""
    fusing = ["--device", device, *map(str, program.precision_options(precision))]
    rows = [["Model", "Unfused", "Fused", "Ratio", "Copy", "Of copy", "With transfers", "Kernels", "Error"]]
    ratios = []
    for model in models:
        print(f"Timing {model.name}", file=sys.stderr)
        check = accuracy.check_for(model, 1, precision)
        error = check(program.run(model.path, [*program.run_options(model, 1), *fusing]))
        turns = [(profile(model, fusing), profile(model, [*fusing, "--no-fuse"])) for _ in range(rounds)]
        fused, unfused = (min(side, key=lambda turn: turn.kernel_ms) for side in zip(*turns, strict=True))
        copy_ms = fused.moved_bytes / max(turn.copy_gb_per_s for turn, _ in turns) / 1e6
        ratios.append(unfused.kernel_ms / fused.kernel_ms)
        rows.append(
            [
                model.name,
                f"{unfused.kernel_ms:.2f}",
                f"{fused.kernel_ms:.2f}",
                f"{ratios[-1]:.2f}x",
                f"{copy_ms:.2f}",
                f"{copy_ms / fused.kernel_ms:.0%}",
                f"{fused.whole_ms:.2f}",
                f"{unfused.kernels} -> {fused.kernels}",
                f"{error:.0e}",
            ]
        )
    mean = f"The geometric mean of the ratios is {statistics.geometric_mean(ratios):.2f}x."
    return f"{fused.device}. Times are milliseconds.\n\n{report.table(rows)}\n\n{mean}"
