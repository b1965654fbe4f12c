"""The runtimes, with all their optimizations on.

Each is called through its Python API, and returns new arrays. Only MNN copies its inputs.
"""

import multiprocessing
import os
import re
import statistics
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import openvino
from numpy.typing import NDArray

import fuse_graph
from bench import mnn, program
from bench.catalog import Model
from bench.outputs import Arrays, RunError


def wait_until_idle() -> None:
    """A peer's workers spin for a while after a run, and would take cores from the next runtime."""
    interval = 0.02
    for _ in range(100):
        before = time.process_time()
        time.sleep(interval)
        if time.process_time() - before < interval / 10:
            return
    raise RunError("the peers' workers do not go idle")


class Peer(ABC):
    """A model that is loaded and bound to its inputs."""

    name: str
    version: str

    @abstractmethod
    def outputs(self) -> Arrays:
        """Runs the model, and returns its outputs in order."""

    def run(self) -> None:
        """What is timed."""
        self.outputs()

    def median_ms(self, runs: int) -> float:
        self.run()  # Wakes the workers and warms the caches.
        times = []
        for _ in range(runs):
            start = time.perf_counter()
            self.run()
            times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times)


def named_inputs(names: Iterable[str], model: Model) -> dict[str, NDArray[np.generic]]:
    return {name: np.load(path) for name, path in zip(names, model.input_paths, strict=True)}


class FuseGraph(Peer):
    name = program.NAME
    version = fuse_graph.__version__

    def __init__(self, model: Model, threads: int, optimized: Path) -> None:
        self.model = fuse_graph.load(optimized, threads=threads)
        self.inputs = named_inputs((port.name for port in self.model.inputs), model)

    def outputs(self) -> Arrays:
        return list(self.model.run(self.inputs))


class OnnxRuntime(Peer):
    name = "ONNX Runtime"
    version = onnxruntime.__version__
    exact_products = False

    def __init__(self, model: Model, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.log_severity_level = 3  # It warns of each constant that the quantizer has left unused.
        if self.exact_products:
            options.add_session_config_entry("session.x64quantprecision", "1")
        for dimension, size in model.dimensions.items():
            options.add_free_dimension_override_by_name(dimension, size)
        self.session = onnxruntime.InferenceSession(model.path, options, providers=["CPUExecutionProvider"])
        self.inputs = named_inputs((port.name for port in self.session.get_inputs()), model)

    def outputs(self) -> Arrays:
        return list(self.session.run(None, self.inputs))


class ExactOnnxRuntime(OnnxRuntime):
    """Without VNNI, the default kernels add pairs of 8-bit products in 16 bits, and saturate."""

    name = "ONNX Runtime, exact"
    exact_products = True


class OpenVino(Peer):
    name = "OpenVINO"
    version = openvino.__version__.partition("-")[0]

    def __init__(self, model: Model, threads: int, precision: str = "f32") -> None:
        core = openvino.Core()
        try:
            network = core.read_model(model.path)
        except RuntimeError as fault:
            operators = dict.fromkeys(re.findall(r"^-- (\S+) with a message", str(fault), re.MULTILINE))
            raise RunError(f"{self.name} cannot read {', '.join(operators) or fault}") from fault
        self.inputs = [np.load(path) for path in model.input_paths]
        network.reshape({index: list(array.shape) for index, array in enumerate(self.inputs)})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": precision,  # Left alone, it would pick bf16 where the CPU has it.
        }
        self.compiled = core.compile_model(network, "CPU", settings)

    def outputs(self) -> Arrays:
        return list(self.compiled(self.inputs).to_tuple())

    def product_types(self) -> set[str]:
        """The types that its products run in. It silently drops a hint that the CPU cannot follow."""
        layers = [node.get_rt_info() for node in self.compiled.get_runtime_model().get_ops()]
        return {
            layer["runtimePrecision"].astype(str)
            for layer in layers
            if layer["layerType"].astype(str) in ("Convolution", "FullyConnected", "MatMul")
        }


class HeldOpenVino(Peer):
    """Kept to an instruction set. oneDNN reads that limit once, so this one lives in a process of its own."""

    version = OpenVino.version
    remote: OpenVino  # Set in that process only.

    def __init__(self, model: Model, threads: int, precision: str, isa: str) -> None:
        self.name = f"{OpenVino.name}, {isa}"
        self.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.process.submit(self.load_there, model, threads, precision, isa).result()

    @classmethod
    def load_there(cls, model: Model, threads: int, precision: str, isa: str) -> None:
        os.environ["ONEDNN_MAX_CPU_ISA"] = isa
        cls.remote = OpenVino(model, threads, precision)

    @classmethod
    def outputs_there(cls) -> Arrays:
        return cls.remote.outputs()

    @classmethod
    def median_ms_there(cls, runs: int) -> float:
        milliseconds = cls.remote.median_ms(runs)
        wait_until_idle()
        return milliseconds

    def outputs(self) -> Arrays:
        return self.process.submit(self.outputs_there).result()

    def median_ms(self, runs: int) -> float:
        return self.process.submit(self.median_ms_there, runs).result()


class Mnn(Peer):
    name = "MNN"
    version = metadata.version("MNN")

    def __init__(self, model: Model, threads: int, converted: Path | None = None) -> None:
        """Converts the model with the default options, unless it is given the converted file."""
        graph = onnx.load(model.path, load_external_data=False).graph
        inputs = named_inputs((port.name for port in graph.input), model)
        self.input_names = list(inputs)
        self.output_names = [port.name for port in graph.output]
        with tempfile.TemporaryDirectory() as folder:
            if converted is None:
                converted = Path(folder) / "model.mnn"
                mnn.convert(model.path, converted)
            self.session = mnn.Session(converted, inputs, threads)

    def run(self) -> None:
        self.session.run()

    def outputs(self) -> Arrays:
        return self.session.outputs(self.output_names)
