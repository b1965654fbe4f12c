"""Times SmolLM2-135M beside llama.cpp and onnxruntime-genai, with weights of 4 and of 8 bits.

Each runtime quantizes the same float weights with its own tool and default choices, and gives the logits of a
prompt's last token alone. The runtimes take turns, and each figure is the median of its rounds.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from bench import program, report
from bench.catalog import MODEL_FOLDER
from bench.decoders import CONTEXTS, OPENERS, STEPS
from bench.outputs import RunError
from bench.speed import describe_cpu, positive

# Every Debian system has it.
TEXT = Path("/usr/share/common-licenses/GPL-3")
FLOAT_MODEL = MODEL_FOLDER / "smollm2_last_fp32/model.onnx"
# The keys and values of one token in all layers, in float32.
CACHE_BYTES_PER_TOKEN = 30 * 2 * 3 * 64 * 4
# A runtime's workers spin for a while after its last call.
IDLE_SECONDS = 0.3


def model_path(runtime: str, bits: int, folder: Path) -> Path:
    if runtime.startswith("llama.cpp"):
        return MODEL_FOLDER / f"smollm2.Q{bits}_0.gguf"
    return (
        folder / f"{bits}.fb"
        if runtime == program.NAME
        else MODEL_FOLDER / f"smollm2_last_int{bits}/model.onnx"
    )


def make_models(widths: list[int], folder: Path) -> None:
    names = [f"smollm2_last_{form}/model" for form in ("fp32", *(f"int{bits}" for bits in widths))]
    if missing := [name for name in names if not (MODEL_FOLDER / f"{name}.onnx").exists()]:
        subprocess.run([sys.executable, "-m", "bench.job_models", *missing], check=True)
    for bits in widths:
        if not (path := model_path("llama.cpp", bits, folder)).exists():
            subprocess.run([sys.executable, "-m", "bench.gguf_model", path], check=True)
        options = ["--weights", f"int{bits}", "--precision", "int8"]
        program.call(FLOAT_MODEL, "-o", model_path(program.NAME, bits, folder), *options)
    tokenizer = Tokenizer.from_file(str(FLOAT_MODEL.with_name("tokenizer.json")))
    np.save(folder / "text.npy", tokenizer.encode(TEXT.read_text()).ids)


class Decoder:
    """A runtime in a process of its own."""

    def __init__(self, process: "subprocess.Popen[str]", log: Path) -> None:
        self.process, self.log = process, log

    def ask(self, question: int | str) -> Any:
        time.sleep(IDLE_SECONDS)
        print(question, file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout and self.process.stdout.readline()):
            raise RunError(f"a runtime failed: {self.log.read_text()[-1000:]}")
        return json.loads(answer)


@contextmanager
def open_decoder(runtime: str, bits: int, threads: int, folder: Path) -> Iterator[Decoder]:
    arguments = [runtime, str(model_path(runtime, bits, folder)), str(threads), str(folder / "text.npy")]
    command, log = [sys.executable, "-m", "bench.decoders", *arguments], folder / f"{runtime}.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as process,
    ):
        yield Decoder(process, log)


def read_bandwidth(threads: int) -> float:
    """Bytes per second, for an array that no cache holds."""
    parts = np.split(np.ones(threads << 26, np.uint32), threads)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(np.max, parts))
        start = time.perf_counter()
        list(pool.map(np.max, parts))
        return sum(part.nbytes for part in parts) / (time.perf_counter() - start)


def weight_bytes(path: Path) -> int:
    """The bytes of the constants that the matmuls of a step read."""
    kernels = json.loads(program.call("dump", path, "--format", "json"))["kernels"]
    operands = [operand for kernel in kernels if kernel["kind"] == "matmul" for operand in kernel["inputs"]]
    return sum(math.prod(one["shape"]) * int(one["type"][-2:]) // 8 for one in operands if one["constant"])


def measure(bits: int, threads: int, rounds: int, folder: Path) -> Iterator[list[str]]:
    """Yields a row of the table for each length of context."""
    with ExitStack() as stack:
        decoders = {name: stack.enter_context(open_decoder(name, bits, threads, folder)) for name in OPENERS}
        for decoder in decoders.values():
            decoder.ask(CONTEXTS[0])
        for context in CONTEXTS:
            decoders[program.NAME].ask(context)
            samples: dict[str, list[list[float]]] = {name: [] for name in decoders}
            bandwidths = []
            # A short context is quick to time, and so noisier.
            for _ in range(rounds * (3 if context == CONTEXTS[0] else 1)):
                bandwidths.append(read_bandwidth(threads))
                for name, decoder in decoders.items():
                    samples[name].append(decoder.ask(context))
            rates = {name: np.median(rows, axis=0) for name, rows in samples.items()}
            own = rates.pop(program.NAME)
            llama = np.max([rate for name, rate in rates.items() if name.startswith("llama.cpp")], axis=0)
            peers = [llama, rates["onnxruntime-genai"]]
            row = [str(bits), str(threads), str(context)]
            for phase in (0, 1):
                row.append(" / ".join(f"{rate[phase]:.0f}" for rate in (own, *peers)))
                row.append(f"{own[phase] / max(rate[phase] for rate in peers):.2f}x")
            read = weight_bytes(model_path(program.NAME, bits, folder)) + CACHE_BYTES_PER_TOKEN * (
                context + STEPS // 2
            )
            bandwidth = statistics.median(bandwidths)
            yield [*row, f"{own[1] * read / bandwidth:.0%} of {bandwidth / 1e9:.0f} GB/s"]


def perplexity_row(bits: int, threads: int, folder: Path) -> list[str]:
    row = [str(bits)]
    for runtime in (program.NAME, "llama.cpp", "onnxruntime-genai"):
        with open_decoder(runtime, bits, threads, folder) as decoder:
            row.append(f"{decoder.ask('perplexity'):.3f}")
    return row


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench generation", description=__doc__)
    parser.add_argument("--bits", nargs="+", type=int, choices=[4, 8], default=[4, 8], help="default: both")
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2], help="default: 1 2")
    parser.add_argument("--rounds", type=positive, default=3, help="default: 3")
    parser.add_argument("--no-perplexity", action="store_true", help="saves several minutes")
    arguments = parser.parse_args()
    speeds = [["Bits", "Threads", "Context", "Prompt", "Ratio", "Decoding", "Ratio", "Of read bandwidth"]]
    perplexities = [["Bits", program.NAME, "llama.cpp", "onnxruntime-genai"]]
    try:
        with tempfile.TemporaryDirectory() as name:
            make_models(arguments.bits, Path(name))
            for bits in arguments.bits:
                for threads in arguments.threads:
                    for row in measure(bits, threads, arguments.rounds, Path(name)):
                        speeds.append(row)
                        print(*row, sep=" | ", file=sys.stderr)
                if not arguments.no_perplexity:
                    perplexities.append(perplexity_row(bits, max(arguments.threads), Path(name)))
    except RunError as fault:
        sys.exit(str(fault))
    print(
        f"{describe_cpu()}. Figures are tokens per second for {program.NAME} / llama.cpp / onnxruntime-genai."
    )
    print("llama.cpp's is the better of those with and without flash attention.\n")
    print(report.table(speeds))
    if not arguments.no_perplexity:
        print(f"\nPerplexity on {TEXT.name}:\n\n{report.table(perplexities)}")


if __name__ == "__main__":
    main()
