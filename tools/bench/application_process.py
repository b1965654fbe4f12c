"""Runs one published application on one runtime, in a process of its own, and prints its figures as JSON.

The application is not modified. For fuse-graph, its `import onnxruntime` is given our module.
"""

import json
import sys
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bench.job_process import peak_megabytes

PAGES = 30
FILES = 500
SENTENCE = "the invoice total is due on receipt of goods and each order ships from our depot within 14 days"
WORDS = SENTENCE.split()

Work = tuple[Callable[[], Callable[[Any], Any]], list[Any]]


def page(draw: np.random.Generator) -> Image.Image:
    width, height = (int(side) for side in draw.integers(400, 1400, 2))
    image = Image.new("RGB", (width, height), "white")
    size = int(draw.integers(18, 34))
    for top in range(size, height - 2 * size, 4 * size):
        line = " ".join(draw.choice(WORDS, draw.integers(2, max(3, width // (4 * size)))))
        ImageDraw.Draw(image).text((size, top), line, "black", ImageFont.load_default(size))
    return image


def rapidocr(draw: np.random.Generator) -> Work:
    """Finds and reads the text on pages of varying sizes."""
    from rapidocr import RapidOCR

    def start() -> Callable[[Any], Any]:
        reader = RapidOCR(params={"Global.log_level": "error"})
        return lambda image: reader(image).txts

    return start, [page(draw) for _ in range(PAGES)]


def magika(draw: np.random.Generator) -> Work:
    """Tells the types of files from Python's standard library."""
    from magika import Magika

    def start() -> Callable[[Any], Any]:
        detector = Magika()
        return lambda contents: str(detector.identify_bytes(contents).output.label)

    library = Path(sysconfig.get_path("stdlib"))
    paths = sorted(
        path for path in library.rglob("*") if path.is_file() and "site-packages" not in path.parts
    )
    return start, [paths[index].read_bytes()[: 1 << 16] for index in draw.integers(len(paths), size=FILES)]


APPLICATIONS = {"rapidocr": rapidocr, "magika": magika}


def main() -> None:
    runtime, name, seed = sys.argv[1:]
    if runtime == "fuse-graph":
        import fuse_graph

        sys.modules["onnxruntime"] = fuse_graph
    start_application, items = APPLICATIONS[name](np.random.default_rng(int(seed)))
    start = time.perf_counter()
    application = start_application()
    answers = [application(item) for item in items]
    print(
        json.dumps({"seconds": time.perf_counter() - start, "peak_mb": peak_megabytes(), "answers": answers})
    )


if __name__ == "__main__":
    main()
