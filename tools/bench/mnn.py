"""MNN's converter and its float32 runtime.

Nothing here imports `MNN.tools`, whose `mnnconvert` script installs a package and uploads a usage log. The
converter behind it, `_tools`, and the rest of the package do neither.
"""

import ctypes
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import MNN
import numpy as np
from numpy.typing import NDArray

from bench.outputs import Arrays, RunError

CONVERTER = "import sys, _tools; _tools.mnnconvert(sys.argv)"


def convert(source: Path, target: Path, options: Sequence[str] = ()) -> None:
    """From ONNX or MNN's JSON. The converter has a process of its own, since it may crash or exit."""
    target.unlink(missing_ok=True)
    arguments = ["-f", source.suffix[1:].upper(), "--modelFile", source.resolve(), "--MNNModel", target.name]
    command = [sys.executable, "-c", CONVERTER, *map(str, arguments), *options]
    done = subprocess.run(command, cwd=target.parent, capture_output=True, text=True, errors="replace")
    if done.returncode or not target.exists():
        last_lines = (done.stdout + done.stderr).strip().splitlines()[-2:]
        raise RunError(f"MNN cannot convert {source.name}: {' '.join(last_lines)}")


@contextmanager
def quiet() -> Iterator[None]:
    """MNN prints the CPU's features to standard output, where the results go."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)


class Session:
    """A model that is bound to its inputs. Inputs and outputs are in their logical layout."""

    def __init__(self, path: Path, inputs: dict[str, NDArray[np.generic]], threads: int = 1) -> None:
        with quiet():
            self.interpreter = MNN.Interpreter(str(path))
            self.session = self.interpreter.createSession({"numThread": threads, "precision": "high"})
        ports = {name: self.interpreter.getSessionInput(self.session, name) for name in inputs}
        resized = [name for name, port in ports.items() if port.getShape() != inputs[name].shape]
        for name in resized:
            self.interpreter.resizeTensor(ports[name], inputs[name].shape)
        if resized:
            self.interpreter.resizeSession(self.session)
        self.inputs = []
        for name, port in ports.items():
            # MNN has 32-bit integers where the source model has 64-bit ones, or booleans.
            dtype = np.int32 if inputs[name].dtype in (np.int64, np.bool_) else inputs[name].dtype
            array = np.ascontiguousarray(inputs[name], dtype)
            self.inputs.append((port, host_tensor(port, array), array))
        ports = self.interpreter.getSessionOutputAll(self.session)
        self.results = {name: (port, host_tensor(port)) for name, port in ports.items()}

    def run(self) -> None:
        """MNN reuses the memory of its inputs, so each run copies them in, as its users must."""
        for port, host, _ in self.inputs:
            port.copyFrom(host)
        if self.interpreter.runSession(self.session):
            raise RunError("MNN cannot run the model")
        for port, host in self.results.values():
            port.copyToHostTensor(host)

    def outputs(self, names: Sequence[str]) -> Arrays:
        self.run()
        return [self.results[name][1].getNumpyData().copy() for name in names]


def host_tensor(port: "MNN.Tensor", array: NDArray[np.generic] | None = None) -> "MNN.Tensor":
    is_channels_last = port.getDimensionType() == MNN.Tensor_DimensionType_Tensorflow
    layout = MNN.Tensor_DimensionType_Tensorflow if is_channels_last else MNN.Tensor_DimensionType_Caffe
    data = () if array is None else (array,)
    return MNN.Tensor(port.getShape(), port.getDataType(), *data, layout)
