"""The ratios as an SVG bar chart."""

from collections.abc import Sequence
from html import escape

from bench.report import Result

LABEL_WIDTH = 150
PLOT_WIDTH = 460
BAR = 13
GAP = 10
TOP = 34
COLOURS = ("#2f6db5", "#e08a2b", "#4c9a5b", "#9467bd")


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def box(x: float, y: float, width: float, series: int) -> str:
    colour = COLOURS[series % len(COLOURS)]
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR - 1}" fill="{colour}"/>'


def svg(results: Sequence[Result], thread_counts: Sequence[int]) -> str:
    scale = PLOT_WIDTH / max(1, *(timing.ratio for result in results for timing in result.timings.values()))
    pitch = BAR * len(thread_counts) + GAP
    bottom = TOP + pitch * len(results)
    parts = []
    for series, threads in enumerate(thread_counts):
        x = LABEL_WIDTH + 100 * series
        parts += [box(x, 10, BAR, series), text(x + 18, 20, f"{threads} thread{'s' if threads > 1 else ''}")]
    for row, result in enumerate(results):
        top = TOP + pitch * row
        parts.append(text(LABEL_WIDTH - 8, top + pitch / 2, result.name, "end"))
        for series, timing in enumerate(result.timings.values()):
            y, width = top + BAR * series, timing.ratio * scale
            parts += [
                box(LABEL_WIDTH, y, width, series),
                text(LABEL_WIDTH + width + 4, y + 10, f"{timing.ratio:.2f}x"),
            ]
    level = LABEL_WIDTH + scale
    parts.append(f'<path d="M{level:.0f} {TOP - 4}V{bottom}" stroke="black" stroke-dasharray="4 3"/>')
    parts.append(text(level, bottom + 14, "the faster of ONNX Runtime and OpenVINO", "middle"))
    size = f'width="{LABEL_WIDTH + PLOT_WIDTH + 50}" height="{bottom + 24}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
