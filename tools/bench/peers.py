"""The other runtimes, with all their optimizations on. Only MNN copies inputs and outputs in a run."""

import statistics
import tempfile
import time
from abc import ABC, abstractmethod
from importlib import metadata
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import openvino

from bench import mnn
from bench.catalog import Model
from bench.outputs import Arrays


class Peer(ABC):
    """A model that is loaded and bound to its inputs."""

    name: str
    version: str

    @abstractmethod
    def run(self) -> None: ...

    @abstractmethod
    def outputs(self) -> Arrays:
        """Runs the model, and returns its outputs in order."""

    def median_ms(self, runs: int) -> float:
        self.run()  # Wakes the workers and warms the caches.
        times = []
        for _ in range(runs):
            start = time.perf_counter()
            self.run()
            times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times)


class OnnxRuntime(Peer):
    name = "ONNX Runtime"
    version = onnxruntime.__version__

    def __init__(self, model: Model, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        for dimension, size in model.dimensions.items():
            options.add_free_dimension_override_by_name(dimension, size)
        self.session = onnxruntime.InferenceSession(model.path, options, providers=["CPUExecutionProvider"])
        self.binding = self.session.io_binding()
        self.inputs = [np.load(path) for path in model.input_paths]  # The binding only borrows them.
        for port, array in zip(self.session.get_inputs(), self.inputs, strict=True):
            self.binding.bind_cpu_input(port.name, array)
        for port in self.session.get_outputs():
            self.binding.bind_output(port.name)

    def run(self) -> None:
        self.session.run_with_iobinding(self.binding)

    def outputs(self) -> Arrays:
        self.run()
        return list(self.binding.copy_outputs_to_cpu())


class OpenVino(Peer):
    name = "OpenVINO"
    version = openvino.__version__.partition("-")[0]

    def __init__(self, model: Model, threads: int) -> None:
        core = openvino.Core()
        network = core.read_model(model.path)
        inputs = [np.load(path) for path in model.input_paths]
        network.reshape({index: list(array.shape) for index, array in enumerate(inputs)})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",  # It would pick bf16 where the CPU has it.
        }
        self.request = core.compile_model(network, "CPU", settings).create_infer_request()
        for index, array in enumerate(inputs):
            self.request.set_input_tensor(index, openvino.Tensor(array))

    def run(self) -> None:
        self.request.infer(share_outputs=True)

    def outputs(self) -> Arrays:
        self.run()
        return [tensor.data.copy() for tensor in self.request.output_tensors]


class Mnn(Peer):
    name = "MNN"
    version = metadata.version("MNN")

    def __init__(self, model: Model, threads: int, converted: Path | None = None) -> None:
        """Converts the model with the default options, unless it is given the converted file."""
        graph = onnx.load(model.path, load_external_data=False).graph
        inputs = {port.name: np.load(path) for port, path in zip(graph.input, model.input_paths, strict=True)}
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


# These run every model, and the ratios are taken against them.
PEERS = (OnnxRuntime, OpenVino)
