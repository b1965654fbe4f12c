"""PyTorch's compiler as a peer for the chains. It compiles their ONNX nodes, spelled as PyTorch calls."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch._inductor.cpu_vec_isa import pick_vec_isa

from bench.catalog import Model
from bench.outputs import Arrays, RunError
from bench.peers import Peer


def sliced(x: Tensor, starts: list[int], ends: list[int], axes: list[int]) -> Tensor:
    return x.narrow(axes[0], starts[0], ends[0] - starts[0])


def padded(x: Tensor, pads: list[int]) -> Tensor:
    return nn.functional.pad(x, [pad for axis in reversed(range(x.dim())) for pad in pads[axis :: x.dim()]])


# A node's operands come first, and its attributes by name. Only what the chains use is covered.
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": torch.add,
    "Cast": lambda x, to: x.float(),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Div": torch.div,
    "Erf": torch.erf,
    "Mul": torch.mul,
    "Neg": torch.neg,
    "Pad": padded,
    "Pow": torch.pow,
    "ReduceMean": lambda x, axes: x.mean(axes, keepdim=True),
    "Relu": torch.relu,
    "Reshape": torch.reshape,
    "Sigmoid": torch.sigmoid,
    "Slice": sliced,
    "Softmax": lambda x, axis: x.softmax(axis),
    "Split": lambda x, axis: x.chunk(2, axis),
    "Sqrt": torch.sqrt,
    "Sub": torch.sub,
    "Transpose": lambda x, perm: x.permute(perm),
    "Where": torch.where,
}


def constant(initializer: onnx.TensorProto) -> Any:
    """Scalars and lists of sizes are Python's own, as they would be in a user's code."""
    array = onnx.numpy_helper.to_array(initializer)
    return torch.tensor(array) if array.dtype.kind == "f" and array.ndim > 0 else array.tolist()


def as_function(graph: onnx.GraphProto) -> Callable[..., list[Tensor]]:
    constants = {initializer.name: constant(initializer) for initializer in graph.initializer}
    inputs, outputs = ([port.name for port in ports] for ports in (graph.input, graph.output))
    steps = [
        (
            OPERATORS[node.op_type],
            list(node.input),
            {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute},
            list(node.output),
        )
        for node in graph.node
    ]

    def function(*tensors: Tensor) -> list[Tensor]:
        values = constants | dict(zip(inputs, tensors, strict=True))
        for operator, operands, attributes, results in steps:
            result = operator(*[values[name] for name in operands], **attributes)
            values.update(zip(results, result if len(results) > 1 else [result], strict=True))
        return [values[name].contiguous() for name in outputs]

    return function


class Inductor(Peer):
    name = "Inductor"
    version = torch.__version__

    def __init__(self, model: Model, threads: int) -> None:
        if not pick_vec_isa():
            raise RunError("it finds no vector instructions, and would silently emit scalar code")
        torch.set_num_threads(threads)
        torch.compiler.reset()
        self.function = torch.compile(as_function(onnx.load(model.path).graph), fullgraph=True, dynamic=False)
        self.inputs = [torch.from_numpy(np.load(path)) for path in model.input_paths]

    def run(self) -> None:
        self.function(*self.inputs)

    def outputs(self) -> Arrays:
        return [tensor.numpy() for tensor in self.function(*self.inputs)]
