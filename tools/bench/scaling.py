"""Times `fuse-graph IN -o OUT.fb` on graphs of 10,000 and of 100,000 commands."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import program

SIZES = (10_000, 100_000)
MOST_GROWTH = 15
ROUNDS = 3
FUNCTIONS = ("add", "mul", "max", "sub", "min")


def chain(commands: int) -> Iterator[str]:
    for step in range(commands):
        yield f"v{step + 1} = {FUNCTIONS[step % 5]}(v{step}, {2 + step % 7})"
    yield f"output v{commands}"


def ladder(commands: int) -> Iterator[str]:
    for step in range(commands // 3):
        yield f"v{step + 1} = add(mul(v{step}, 0.5), abs(v{step}))"
    yield f"output v{commands // 3}"


def fan(commands: int) -> Iterator[str]:
    """One value has half of the commands as readers, and a tree adds up their results."""
    width = commands // 2
    for leaf in range(width, 2 * width):
        yield f"n{leaf} = mul(v0, {leaf})"
    for node in range(width - 1, 0, -1):
        yield f"n{node} = add(n{2 * node}, n{2 * node + 1})"
    yield "output n1"


def seconds(shape: Callable[[int], Iterator[str]], commands: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder) / "in.txt"
        graph.write_text("\n".join(["input v0: f32[8,64]", *shape(commands)]))
        times = []
        for _ in range(ROUNDS):
            start = time.perf_counter()
            program.call(graph, "-o", Path(folder) / "out.fb", cache="off")
            times.append(time.perf_counter() - start)
        return min(times)


def main() -> int:
    print(f"| Graph | {SIZES[0]:,} commands | {SIZES[1]:,} commands | Growth |\n| --- | ---: | ---: | ---: |")
    growths = []
    for shape in (chain, ladder, fan):
        small, large = (seconds(shape, size) for size in SIZES)
        growths.append(large / small)
        print(f"| {shape.__name__} | {small:.2f} s | {large:.2f} s | {large / small:.1f}x |", flush=True)
    return int(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
