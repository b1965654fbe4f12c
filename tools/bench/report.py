"""Measurements, and the Markdown that shows them."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Timing:
    """One model on one number of threads."""

    milliseconds: dict[str, float]  # By runtime.
    ratio: float  # The faster peer's time over fuse-graph's.
    error: float  # Of fuse-graph against ONNX Runtime, as a share of the largest output.
    gflop_per_s: float  # Of the arithmetic that fuse-graph does.
    peak_gflop_per_s: float


@dataclass
class Result:
    name: str
    group: str
    kernels: int = 0
    optimize_seconds: float = 0
    timings: dict[int, Timing] = field(default_factory=dict)  # By the number of threads.
    failure: str | None = None


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading. Columns after the first are set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = [
        [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in (rows[0], rule, *rows[1:])
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def mean_ratio(results: Sequence[Result], thread_counts: Iterable[int]) -> str:
    """A mean that left out a failed model would flatter, so there is none then."""
    if any(result.failure for result in results):
        return "none"
    ratios = [result.timings[threads].ratio for threads in thread_counts for result in results]
    return f"{statistics.geometric_mean(ratios):.2f}x"


def group_table(results: Sequence[Result], threads: int, runtimes: Sequence[str]) -> str:
    heading = ["Model", *runtimes, "Ratio", "Of peak", "Kernels", "Optimize", "Error"]
    # Other work on the machine only ever lowers a peak.
    peak = max((result.timings[threads].peak_gflop_per_s for result in results if result.timings), default=0)
    rows = []
    for result in results:
        if result.failure:
            rows.append([result.name, *[""] * len(runtimes), "failed", "", "", "", ""])
            continue
        timing = result.timings[threads]
        times = [
            f"{timing.milliseconds[name]:.2f}" if name in timing.milliseconds else "-" for name in runtimes
        ]
        facts = [str(result.kernels), f"{result.optimize_seconds:.2f} s", f"{timing.error:.0e}"]
        rows.append([result.name, *times, f"{timing.ratio:.2f}x", f"{timing.gflop_per_s / peak:.0%}", *facts])
    mean = ["Geometric mean", *[""] * len(runtimes), mean_ratio(results, [threads]), "", "", "", ""]
    return table([heading, *rows, mean])


def markdown(
    results: Sequence[Result], thread_counts: Sequence[int], cpu: str, versions: Mapping[str, str]
) -> str:
    parts = [
        f"{cpu}; {', '.join(f'{name} {version}' for name, version in versions.items())}.\n"
        "Times are milliseconds, in float32. A dash marks a model that MNN refuses or gets wrong.\n"
        "The ratio is the time of the faster of ONNX Runtime and OpenVINO over fuse-graph's.\n"
        "The error is fuse-graph's against ONNX Runtime, as a share of the largest output."
    ]
    for group in dict.fromkeys(result.group for result in results):
        members = [result for result in results if result.group == group]
        for threads in thread_counts:
            parts.append(f"### {group.capitalize()}, {threads} thread{'s' if threads > 1 else ''}")
            parts.append(group_table(members, threads, list(versions)))
        parts.append(f"Geometric mean of all the ratios for {group}: {mean_ratio(members, thread_counts)}")
    return "\n\n".join(parts)
