"""Measurements, and the Markdown that shows them."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from bench import program


@dataclass(frozen=True)
class Timing:
    """One model on one number of threads."""

    milliseconds: dict[str, float]  # By runtime.
    rivals: list[str]  # The peers that count for the ratio.
    ratio: float  # The fastest rival's time over fuse-graph's.
    error: float  # Of fuse-graph, as the model's check measures it.
    gflop_per_s: float  # Of the arithmetic that fuse-graph does.
    peak_gflop_per_s: float
    notes: list[str]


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


def peers_of(timings: Iterable[Timing]) -> list[str]:
    return list(
        dict.fromkeys(name for timing in timings for name in timing.milliseconds if name != program.NAME)
    )


def group_table(results: Sequence[Result], threads: int) -> str:
    runtimes = [*peers_of(result.timings[threads] for result in results if result.timings), program.NAME]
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


def summary(results: Sequence[Result], thread_counts: Sequence[int]) -> list[str]:
    """The means of one group, and its notes."""
    timings = [timing for result in results for timing in result.timings.values()]
    rivals = list(dict.fromkeys(name for timing in timings for name in timing.rivals))
    against = f" against {' or '.join(rivals)}" if rivals else ""
    lines = [f"Geometric mean of all the ratios{against}: {mean_ratio(results, thread_counts)}"]
    for peer in peers_of(timings):
        ratios = [
            t.milliseconds[peer] / t.milliseconds[program.NAME] for t in timings if peer in t.milliseconds
        ]
        if peer not in rivals and len(ratios) == len(results) * len(thread_counts):
            lines.append(f"Against {peer}: {statistics.geometric_mean(ratios):.2f}x")
    subjects: dict[str, list[str]] = {}
    for result in results:
        for note in dict.fromkeys(note for timing in result.timings.values() for note in timing.notes):
            subjects.setdefault(note, []).append(result.name)
    return lines + [f"{note} ({', '.join(names)})." for note, names in subjects.items()]


def markdown(
    results: Sequence[Result],
    thread_counts: Sequence[int],
    cpu: str,
    versions: Mapping[str, str],
    precision: str,
) -> str:
    parts = [
        f"{cpu}; {', '.join(f'{name} {version}' for name, version in versions.items())}.\n"
        f"Times are milliseconds, with float models in {precision}. A dash marks a peer that is left out.\n"
        "The ratio is the time of the faster peer over fuse-graph's. The peak is that of float32.\n"
        "The error is fuse-graph's against ONNX Runtime in float32, as a share of the largest output.\n"
        "For a quantized model, it is the relative Euclidean distance from the float model's output."
    ]
    for group in dict.fromkeys(result.group for result in results):
        members = [result for result in results if result.group == group]
        for threads in thread_counts:
            parts.append(f"### {group.capitalize()}, {threads} thread{'s' if threads > 1 else ''}")
            parts.append(group_table(members, threads))
        parts.append("\n".join(f"- {line}" for line in summary(members, thread_counts)))
    return "\n\n".join(parts)
