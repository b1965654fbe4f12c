"""Runs one job on one runtime, in a process of its own, and prints its figures as JSON.

Each runtime is used through its Python API, and is imported only here, so that its memory is its own.
"""

import contextlib
import itertools
import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.outputs import Arrays
from bench.workloads import JOBS, Inputs

Run = Callable[[Inputs], Arrays]
Load = Callable[[str, int], Run]

# The outputs of every call at a multiple of this are kept for comparison.
SAMPLE_STEP = 10


def fuse_graph_loader() -> Load:
    import fuse_graph

    return lambda path, threads: fuse_graph.load(path, threads=threads).run


def onnx_runtime_loader() -> Load:
    import onnxruntime

    def load(path: str, threads: int) -> Run:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return lambda inputs: list(session.run(None, inputs))

    return load


def openvino_loader() -> Load:
    import openvino

    def load(path: str, threads: int) -> Run:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",
        }
        compiled = openvino.Core().compile_model(path, "CPU", settings)
        return lambda inputs: list(compiled(inputs).to_tuple())

    return load


LOADERS = {"fuse-graph": fuse_graph_loader, "ONNX Runtime": onnx_runtime_loader, "OpenVINO": openvino_loader}


def peak_megabytes() -> float:
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 1000


def main() -> None:
    runtime, name, threads, seed, samples, *paths = sys.argv[1:]
    (job,) = (job for job in JOBS if job.name == name)
    load = LOADERS[runtime]()
    start = time.perf_counter()
    models = [load(path, int(threads)) for path in paths]
    load_seconds = time.perf_counter() - start
    calls = []
    script = job.calls(np.random.default_rng(int(seed)))
    inputs = next(script)
    with contextlib.suppress(StopIteration):
        for index in itertools.count():
            start = time.perf_counter()
            outputs = models[min(index, len(models) - 1)](inputs)
            calls.append(time.perf_counter() - start)
            if index % SAMPLE_STEP == 0:
                np.save(Path(samples) / f"{runtime}.{index}.npy", outputs[job.compared_output])
            inputs = script.send(outputs)
    figures = {
        "seconds": load_seconds + sum(calls),
        "p99_ms": 1000 * float(np.percentile(calls, 99)),
        "peak_mb": peak_megabytes(),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
