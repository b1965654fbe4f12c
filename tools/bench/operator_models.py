"""Small ONNX models, each one operator or a few at a realistic size, which show where speed has a cliff."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

from bench.workloads import Inputs

OPSET = 20
Sizes = Sequence[int]


class Graph:
    """Builds one model. `g.Relu(x)` adds a node, and an operand that is not a name becomes a constant."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = np.dtype(dtype)
        self.random = np.random.default_rng(0)
        self.inputs: Inputs = {}  # With seeded values.
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add_input(self, values: NDArray[np.generic]) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs[name] = values
        return name

    def input(self, *shape: int) -> str:
        spread = 1 if self.dtype.kind == "f" else 9
        return self.add_input(
            (self.random.uniform(-1 if self.dtype.kind != "u" else 0, 1, shape) * spread).astype(self.dtype)
        )

    def indices(self, *shape: int, bound: int) -> str:
        return self.add_input(self.random.integers(0, bound, shape))

    def flags(self, *shape: int) -> str:
        return self.add_input(self.random.random(shape) < 0.5)

    def weights(self, *shape: int) -> NDArray[np.generic]:
        return np.asarray(self.random.standard_normal(shape) / np.sqrt(np.prod(shape[1:])), self.dtype)

    def operand(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        if array.dtype.kind == "f" and not isinstance(value, np.ndarray):
            array = array.astype(self.dtype)
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        def add(*operands: Any, results: int = 1, **attributes: Any) -> str | list[str]:
            names = [f"{operator}_{len(self.nodes)}_{i}" for i in range(results)]
            self.nodes.append(
                helper.make_node(operator, [self.operand(v) for v in operands], names, **attributes)
            )
            return names[0] if results == 1 else names

        return add

    def model(self, outputs: str | list[str]) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        graph = helper.make_graph(self.nodes, "operator", inputs, [], self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)
        types = {
            v.name: v for v in onnx.shape_inference.infer_shapes(model, strict_mode=True).graph.value_info
        }
        model.graph.output.extend(
            types[name] for name in ([outputs] if isinstance(outputs, str) else outputs)
        )
        return model


Build = Callable[[Graph], Any]  # Returns the name of the output, or a list of names.
CASES: dict[str, tuple[Build, DTypeLike]] = {}


def case(name: str, build: Build, dtype: DTypeLike = np.float32) -> None:
    CASES[name] = build, dtype


def function_of_a_matrix(operator: str) -> Build:
    return lambda g: getattr(g, operator)(g.input(1024, 1024))


def conv(g: Graph, shape: Sizes, filters: int, window: Sizes, group: int = 1, **attributes: Any) -> Any:
    dilations = attributes.get("dilations", [1] * len(window))
    attributes.setdefault(
        "pads", [size // 2 * step for size, step in zip(window, dilations, strict=True)] * 2
    )
    weights = g.weights(filters, shape[1] // group, *window)
    return g.Conv(g.input(*shape), weights, g.weights(filters), group=group, **attributes)


def deconv(g: Graph, shape: Sizes, filters: int, window: Sizes, stride: int, pad: int, group: int = 1) -> Any:
    weights = g.weights(shape[1], filters // group, *window)
    axes = len(window)
    return g.ConvTranspose(
        g.input(*shape), weights, strides=[stride] * axes, pads=[pad] * 2 * axes, group=group
    )


def resize(g: Graph, shape: Sizes, size: Sizes, **attributes: Any) -> Any:
    return g.Resize(g.input(*shape), "", "", [*shape[:2], *size], **attributes)


def recurrent(
    g: Graph, operator: str, gates: int, steps: int, batch: int, width: int, hidden: int, directions: int = 1
) -> Any:
    rows = gates * hidden
    return getattr(g, operator)(
        g.input(steps, batch, width),
        g.weights(directions * rows, width).reshape(directions, rows, width),
        g.weights(directions * rows, hidden).reshape(directions, rows, hidden),
        g.weights(directions, 2 * rows),
        hidden_size=hidden,
        direction="bidirectional" if directions == 2 else "forward",
    )


def mlp(g: Graph, rows: int, width: int) -> Any:
    hidden = g.Relu(g.MatMul(g.input(rows, width), g.weights(width, 4 * width)))
    return g.MatMul(hidden, g.weights(4 * width, width))


def decode_attention(g: Graph, heads: int, past: int, width: int) -> Any:
    keys = g.Concat(g.input(1, heads, past, width), g.input(1, heads, 1, width), axis=2)
    values = g.Concat(g.input(1, heads, past, width), g.input(1, heads, 1, width), axis=2)
    scores = g.MatMul(g.input(1, heads, 1, width), g.Transpose(keys, perm=[0, 1, 3, 2]))
    return [g.MatMul(g.Softmax(g.Mul(scores, width**-0.5)), values), keys, values]


def segment_sum(g: Graph, nodes: int, edges: int, width: int) -> Any:
    targets = g.Expand(g.indices(edges, 1, bound=nodes), [edges, width])
    messages = g.Gather(g.input(nodes, width), g.indices(edges, bound=nodes))
    return g.ScatterElements(np.zeros((nodes, width), g.dtype), targets, messages, reduction="add")


def vocabulary(g: Graph, rows: int, width: int) -> Any:
    return g.MatMul(g.input(rows, width), g.weights(width, 32000))


def attention(g: Graph, heads: int, queries: int, keys: int, width: int) -> Any:
    scores = g.MatMul(
        g.input(heads, queries, width), g.Transpose(g.input(heads, keys, width), perm=[0, 2, 1])
    )
    return g.MatMul(g.Softmax(scores), g.input(heads, keys, width))


def snake(g: Graph, channels: int, length: int) -> Any:
    x, alpha = g.input(1, channels, length), g.weights(channels, 1)
    return g.Add(x, g.Div(g.Pow(g.Sin(g.Mul(x, alpha)), 2.0), alpha))


def reflected_conv(g: Graph, shape: Sizes, filters: int, size: int) -> Any:
    padded = g.Pad(g.input(*shape), [0, 0, size // 2, size // 2] * 2, mode="reflect")
    return g.Conv(padded, g.weights(filters, shape[1], size, size))


def int8_weights(g: Graph, rows: int, columns: int) -> Any:
    return g.DequantizeLinear(
        g.random.integers(-127, 128, (rows, columns), np.int8), g.weights(columns), axis=1
    )


# Convolutions
case("deconv2d_k4s2", lambda g: deconv(g, (1, 128, 32, 32), 64, (4, 4), 2, 1))
case("deconv2d_k2s2", lambda g: deconv(g, (1, 128, 64, 64), 64, (2, 2), 2, 0))
case("deconv2d_k8s4_21_classes", lambda g: deconv(g, (1, 21, 16, 16), 21, (8, 8), 4, 2))
case("deconv2d_k4s4", lambda g: deconv(g, (1, 48, 37, 37), 48, (4, 4), 4, 0))
case("deconv2d_to_rgb", lambda g: deconv(g, (1, 64, 128, 128), 3, (4, 4), 2, 1))
case("deconv2d_k9s4_to_gray", lambda g: deconv(g, (1, 56, 128, 128), 1, (9, 9), 4, 4))
case("deconv1d_k16s8", lambda g: deconv(g, (1, 256, 200), 128, (16,), 8, 4))
case("deconv1d_istft", lambda g: deconv(g, (1, 514, 200), 1, (512,), 128, 0))
case("deconv2d_depthwise", lambda g: deconv(g, (1, 64, 64, 64), 64, (4, 4), 2, 1, group=64))
case("conv1d_dilated", lambda g: conv(g, (1, 64, 8000), 64, (7,), dilations=[5]))
case("conv1d_stft", lambda g: conv(g, (1, 1, 80000), 402, (400,), strides=[160]))
case("conv1d_depthwise_k31", lambda g: conv(g, (1, 256, 1000), 256, (31,), group=256))
case("conv1d_fir", lambda g: conv(g, (1, 1, 160000), 1, (101,)))
case("conv3d", lambda g: conv(g, (1, 32, 16, 28, 28), 32, (3, 3, 3)))
case("conv2d_groups32", lambda g: conv(g, (1, 128, 56, 56), 128, (3, 3), group=32))
case("conv2d_depthwise_k31", lambda g: conv(g, (1, 128, 28, 28), 128, (31, 31), group=128))
case("conv2d_dilated12", lambda g: conv(g, (1, 256, 33, 33), 128, (3, 3), dilations=[12, 12]))
case("conv2d_to_rgb", lambda g: conv(g, (1, 64, 256, 256), 3, (3, 3)))
case("conv2d_blur_rgb", lambda g: conv(g, (1, 3, 512, 512), 3, (5, 5), group=3))

# Resampling and pooling
case("resize_nearest_x2", lambda g: resize(g, (1, 128, 64, 64), (128, 128), mode="nearest"))
case("resize_linear_x2", lambda g: resize(g, (1, 64, 64, 64), (128, 128), mode="linear"))
case("resize_linear_logits", lambda g: resize(g, (1, 21, 65, 65), (513, 513), mode="linear"))
case("resize_cubic", lambda g: resize(g, (1, 3, 256, 256), (512, 512), mode="cubic"))
case("resize_antialias", lambda g: resize(g, (1, 3, 720, 1280), (224, 224), mode="linear", antialias=1))
case("grid_sample", lambda g: g.GridSample(g.input(1, 32, 128, 128), g.input(1, 128, 128, 2)))
case("average_pool_k3", lambda g: g.AveragePool(g.input(1, 192, 35, 35), kernel_shape=[3, 3], pads=[1] * 4))
case("max_pool_k13", lambda g: g.MaxPool(g.input(1, 256, 20, 20), kernel_shape=[13, 13], pads=[6] * 4))
case("max_pool_heatmap", lambda g: g.MaxPool(g.input(1, 1, 480, 640), kernel_shape=[9, 9], pads=[4] * 4))
case(
    "max_pool_indices",
    lambda g: g.MaxPool(g.input(1, 64, 112, 112), kernel_shape=[2, 2], strides=[2, 2], results=2),
)

# Ordering, scans and indexing
case("topk_50_of_50k", lambda g: g.TopK(g.input(1, 50257), [50], results=2))
case("topk_300_of_672k", lambda g: g.TopK(g.input(1, 672000), [300], results=2))
case("topk_2_of_8", lambda g: g.TopK(g.input(4096, 8), [2], results=2))
case("topk_20_of_1k_rows", lambda g: g.TopK(g.input(1024, 1024), [20], results=2))
case("argmax_vocabulary", lambda g: g.ArgMax(g.input(32, 50257), axis=1))
case("argmax_channels", lambda g: g.ArgMax(g.input(1, 21, 512, 512), axis=1))
case("cumsum_inner", lambda g: g.CumSum(g.input(256, 4096), 1))
case("cumsum_outer", lambda g: g.CumSum(g.input(4096, 256), 0))
case(
    "scatter_nd_rows",
    lambda g: g.ScatterND(g.input(4096, 256), g.indices(16, 1, bound=4096), g.input(16, 256)),
)
case("segment_sum", lambda g: segment_sum(g, 5000, 20000, 64))
case("gather_embeddings", lambda g: g.Gather(g.weights(30000, 256), g.indices(8, 512, bound=30000)))
case("gather_inner", lambda g: g.Gather(g.input(512, 4096), g.indices(1024, bound=4096), axis=1))
case("one_hot", lambda g: g.OneHot(g.indices(1024, bound=1000), 1000, [0.0, 1.0]))

# Recurrent layers
case("lstm_200_steps", lambda g: recurrent(g, "LSTM", 4, 200, 1, 128, 256))
case("lstm_bidirectional_1000_steps", lambda g: recurrent(g, "LSTM", 4, 1000, 1, 64, 64, directions=2))
case("gru_batch16", lambda g: recurrent(g, "GRU", 3, 100, 16, 128, 128))

# Products
case("gemv_constant", lambda g: g.MatMul(g.input(1, 2048), g.weights(2048, 4096)))
case("gemv_input_matrix", lambda g: g.MatMul(g.input(20000, 384), g.input(384, 1)))
case("gemv_transposed_input", lambda g: g.Gemm(g.input(1, 384), g.input(20000, 384), transB=1))
case("matmul_tall_skinny", lambda g: g.MatMul(g.input(200000, 3), g.weights(3, 3)))
case("matmul_deep", lambda g: g.Gemm(g.input(100000, 16), g.input(100000, 16), transA=1))
case("matmul_batched_4x4", lambda g: g.MatMul(g.input(20000, 4, 4), g.input(20000, 4, 4)))
case("matmul_two_inputs", lambda g: g.MatMul(g.input(1024, 1024), g.input(1024, 1024)))
case(
    "einsum_correlation",
    lambda g: g.Einsum(g.input(1, 128, 32, 32), g.input(1, 128, 32, 32), equation="bchw,bcij->bhwij"),
)
case(
    "einsum_three",
    lambda g: g.Einsum(
        g.input(128, 128), g.weights(32, 128, 128), g.input(128, 128), equation="bi,oij,bj->bo"
    ),
)
case("decode_attention", lambda g: decode_attention(g, 12, 1023, 64))
case("mlp_float16", lambda g: mlp(g, 128, 512), np.float16)
case("mlp_float64", lambda g: mlp(g, 128, 512), np.float64)
case("matmul_int32", lambda g: g.MatMul(g.input(256, 256), g.input(256, 256)), np.int32)
case("matmul_float16_inputs", lambda g: g.MatMul(g.input(12, 256, 64), g.input(12, 64, 256)), np.float16)
case("conv2d_float16", lambda g: conv(g, (1, 64, 56, 56), 64, (3, 3)), np.float16)
case("gemv_int8_weights", lambda g: g.MatMul(g.input(1, 2048), int8_weights(g, 2048, 4096)))

# Products with long rows, and what reads them
case("vocabulary_log_softmax", lambda g: g.LogSoftmax(vocabulary(g, 512, 128)))
case("vocabulary_softmax", lambda g: g.Softmax(vocabulary(g, 256, 384)))
case("vocabulary_argmax", lambda g: g.ArgMax(vocabulary(g, 256, 384), axis=1))
case("nearest_neighbours", lambda g: g.TopK(vocabulary(g, 64, 128), [10], results=2))
case("attention_one_wide_head", lambda g: attention(g, 1, 4096, 4096, 512))
case("attention_many_keys", lambda g: attention(g, 2, 256, 50000, 64))

# Reductions and normalizations
case("reduce_sum_outer", lambda g: g.ReduceSum(g.input(4096, 1024), [0]))
case("reduce_sum_of_3", lambda g: g.ReduceSum(g.input(500000, 3), [1]))
case("softmax_50k", lambda g: g.Softmax(g.input(16, 50257)))
case("softmax_4", lambda g: g.Softmax(g.input(250000, 4)))
case("softmax_channels", lambda g: g.Softmax(g.input(1, 21, 256, 256), axis=1))
case(
    "instance_norm", lambda g: g.InstanceNormalization(g.input(1, 64, 128, 128), g.weights(64), g.weights(64))
)
case("lrn", lambda g: g.LRN(g.input(1, 96, 55, 55), size=5))

# Elementwise functions
case("pow_2.2", lambda g: g.Pow(g.Abs(g.input(1024, 1024)), 2.2))
case("pow_4", lambda g: g.Pow(g.input(1024, 1024), 4.0))
for function in ["Sin", "Cos", "Atan", "Softplus", "Mish", "Elu", "Selu"]:
    case(function.lower(), function_of_a_matrix(function))
case("snake", lambda g: snake(g, 128, 8000))
case("tanh_float64", lambda g: g.Tanh(g.input(1024, 1024)), np.float64)
case(
    "mod_int64",
    lambda g: g.Mod(g.indices(1024, 1024, bound=10**6), g.Add(g.indices(1024, bound=100), 1)),
    np.int64,
)
case("where", lambda g: g.Where(g.flags(1024, 1024), g.input(1024, 1024), g.input(1024, 1024)))

# Moves
case("transpose_2d", lambda g: g.Transpose(g.input(2048, 2048)))
case("transpose_to_hwc_uint8", lambda g: g.Transpose(g.input(3, 1080, 1920), perm=[1, 2, 0]), np.uint8)
case("depth_to_space", lambda g: g.DepthToSpace(g.input(1, 48, 180, 320), blocksize=4, mode="CRD"))
case("pad_reflect", lambda g: g.Pad(g.input(1, 64, 128, 128), [0, 0, 3, 3] * 2, mode="reflect"))
case("pad_reflect_conv_k9", lambda g: reflected_conv(g, (1, 32, 224, 224), 3, 9))
case("tile", lambda g: g.Tile(g.input(1, 64, 32, 32), [1, 1, 4, 4]))
