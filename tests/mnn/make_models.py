"""Makes the files in models/: small models, by MNN's converter, and what MNN's runtime gives for them.

Run it in the environment that `./dev bench` installs:

    PYTHONPATH=tools ~/.cache/fuse-graph-bench/venv/bin/python tests/mnn/make_models.py

NAME.txt is a command graph of constants: the inputs of NAME.mnn in alphabetical order, then MNN's outputs.
"""

import json
import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray

from bench import mnn

FOLDER = Path(__file__).parent / "models"
RANDOM = np.random.default_rng(0)

Inputs = dict[str, NDArray[Any]]


def floats(*shape: int, spread: float = 2) -> NDArray[np.float32]:
    """Multiples of 1/64, which are short in decimal."""
    return (np.round(RANDOM.uniform(-spread, spread, shape) * 64) / 64).astype(np.float32)


def record(name: str, source: Path, inputs: Inputs, outputs: Sequence[str], options: Sequence[str]) -> None:
    path = FOLDER / f"{name}.mnn"
    mnn.convert(source, path, options)
    results = mnn.Session(path, inputs).outputs(outputs)
    lines = []
    for label, array in [*sorted(inputs.items()), *zip(outputs, results, strict=True)]:
        dtype = "f32" if array.dtype.kind == "f" else "i32"
        shape, numbers = ",".join(map(str, array.shape)), ",".join(f"{x:.7g}" for x in array.flat)
        lines.append(f"# {label}\noutput {dtype}[{shape}]{{{numbers}}}\n")
    path.with_suffix(".txt").write_text("".join(lines))


# Models in ONNX's text form. Their inputs after the named ones become seeded weights.

CONVOLUTIONAL = """
net (float[1,3,9,8] x, float[8,3,3,3] w1, float[8] b1, float[8,1,3,3] w2, float[8] b2, float[8,4,1,3] w3,
     float[8,1,1] slopes, float[8] gamma, float[8] beta, float[8,3,3,2] w4, float[3] b4, float[5,16] w5,
     float[5] b5) => (float[1,5] scores, float[1,3,5,4] upsampled, float[1,1,4,6] resized)
<float low = {0}, float high = {6}, float[8] mean = {0,1,0,-1,0,1,0,0}, float[8] variance = {1,2,3,4,1,2,3,4},
 int64[3] starts = {2,0,-1}, int64[3] ends = {3,9,-9}, int64[3] axes = {1,2,3}, int64[3] steps = {1,1,-1},
 int64[4] size = {1,1,4,6}>
{
  stem = Conv<strides = [2,2], pads = [1,0,1,1]>(x, w1, b1)
  a = Clip(stem, low, high)
  deep = Conv<group = 8, pads = [2,2,2,2], dilations = [2,2]>(a, w2, b2)
  b = HardSwish(deep)
  grouped = Conv<group = 2, pads = [0,1,0,1]>(b, w3)
  c = PRelu(grouped, slopes)
  sum = Add(a, c)
  normalized = BatchNormalization(sum, gamma, beta, mean, variance)
  d = Relu(normalized)
  largest = MaxPool<kernel_shape = [3,3], strides = [2,2], pads = [1,1,1,1]>(d)
  average = AveragePool<kernel_shape = [3,3], strides = [2,2], pads = [1,1,1,1]>(d)
  upsampled = ConvTranspose<strides = [2,2], pads = [1,0,1,0]>(average, w4, b4)
  cut = Slice(largest, starts, ends, axes, steps)
  resized = Resize<mode = "linear">(cut, , , size)
  both = Concat<axis = 1>(largest, average)
  pooled = GlobalAveragePool(both)
  flat = Flatten(pooled)
  scores = Gemm<transB = 1>(flat, w5, b5)
}"""

ENCODER = """
net (int64[2,5] ids, int64[2,5] mask, float[130,8] words, float[8] gamma, float[8] beta, float[8,24] qkv,
     float[24] bias, float[8,8] out) => (float[2,5,8] hidden, float[2,8] first)
<int64[4] heads = {0,0,2,4}, int64[3] whole = {0,0,-1}, int64[2] axes = {1,2}, int64[3] thirds = {8,8,8},
 int64 zero = {0}, float lowest = {-10000}, float half = {0.5}, float one = {1}, float root = {1.4142135}>
{
  embedded = Gather(words, ids)
  x = LayerNormalization(embedded, gamma, beta)
  projected = MatMul(x, qkv)
  biased = Add(projected, bias)
  q, k, v = Split<axis = 2>(biased, thirds)
  q4 = Reshape(q, heads)
  k4 = Reshape(k, heads)
  v4 = Reshape(v, heads)
  queries = Transpose<perm = [0,2,1,3]>(q4)
  keys = Transpose<perm = [0,2,3,1]>(k4)
  values = Transpose<perm = [0,2,1,3]>(v4)
  scores = MatMul(queries, keys)
  mask4 = Unsqueeze(mask, axes)
  is_hidden = Equal(mask4, zero)
  masked = Where(is_hidden, lowest, scores)
  shares = Softmax(masked)
  mixed = MatMul(shares, values)
  joined = Transpose<perm = [0,2,1,3]>(mixed)
  context = Reshape(joined, whole)
  y = MatMul(context, out)
  scaled = Div(y, root)
  curve = Erf(scaled)
  raised = Add(curve, one)
  product = Mul(y, raised)
  gelu = Mul(product, half)
  hidden = Add(gelu, x)
  first = Gather<axis = 1>(hidden, zero)
}"""

STORAGES = {
    "": [],
    "_float16": ["--fp16"],
    "_int8": ["--weightQuantBits", "8"],
    "_int8_symmetric": ["--weightQuantBits", "8", "--weightQuantAsymmetric=0"],
    "_external": ["--saveExternalData"],
    "_int8_external": ["--weightQuantBits", "8", "--weightQuantScaleBit", "16", "--saveExternalData"],
    "_static": ["--saveStaticModel"],
}


def save_onnx(text: str, inputs: Inputs, path: Path) -> list[str]:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]>{text}')
    for port in model.graph.input[len(inputs) :]:
        shape = [dimension.dim_value for dimension in port.type.tensor_type.shape.dim]
        model.graph.initializer.append(onnx.numpy_helper.from_array(floats(*shape, spread=0.6), port.name))
    del model.graph.input[len(inputs) :]
    onnx.save(model, path)
    return [port.name for port in model.graph.output]


def make_from_onnx(folder: Path) -> None:
    source = folder / "model.onnx"
    tokens = {"ids": RANDOM.integers(0, 130, (2, 5)), "mask": np.array([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]])}
    outputs = save_onnx(ENCODER, tokens, source)
    for suffix in ("", "_float16", "_int8", "_external", "_static"):
        record(f"encoder{suffix}", source, tokens, outputs, STORAGES[suffix])
    image = {"x": floats(1, 3, 9, 8)}
    outputs = save_onnx(CONVOLUTIONAL, image, source)
    for suffix, options in STORAGES.items():
        record(f"convolutional{suffix}", source, image, outputs, options)
    mnn.convert(source, FOLDER / "refused_int4.mnn", ["--weightQuantBits", "4"])


# Models in MNN's own JSON, for what only Caffe, TensorFlow and MNN's API lead to.


class Net:
    """Its outputs are the tensors that nothing reads."""

    def __init__(self) -> None:
        self.operations: list[dict[str, Any]] = []
        self.names: list[str] = []
        self.inputs: Inputs = {}

    def add_many(self, count: int, operator: str, reads: Sequence[int], table: str, **fields: Any) -> range:
        outputs = range(len(self.names), len(self.names) + count)
        self.names += [f"{operator}_{output}" for output in outputs]
        operation = {
            "type": operator,
            "name": self.names[-1],
            "inputIndexes": reads,
            "outputIndexes": [*outputs],
        }
        self.operations.append(operation | ({"main_type": table, "main": fields} if table else {}))
        return outputs

    def add(self, operator: str, reads: Sequence[int], table: str = "", **fields: Any) -> int:
        return self.add_many(1, operator, reads, table, **fields)[0]

    def input(self, array: NDArray[Any], layout: str, shape: Sequence[int] = ()) -> int:
        dtype = "DT_FLOAT" if array.dtype.kind == "f" else "DT_INT32"
        tensor = self.add("Input", [], "Input", dims=shape or array.shape, dformat=layout, dtype=dtype)
        self.inputs[self.names[tensor]] = array
        return tensor

    def constant(self, numbers: Any) -> int:
        array = np.array(numbers)
        dtype, field = ("DT_FLOAT", "float32s") if array.dtype.kind == "f" else ("DT_INT32", "int32s")
        data = {field: array.ravel().tolist()}
        return self.add("Const", [], "Blob", dims=array.shape, dataFormat="NHWC", dataType=dtype, **data)

    def convolve(self, x: int, channels: int, operator: str = "Convolution", **given: Any) -> int:
        common = {"kernelY": 3, "kernelX": 2, "inputCount": channels, "outputCount": 2, "group": 1} | given
        count = math.prod(common[key] for key in ("kernelY", "kernelX", "inputCount", "outputCount"))
        weights, bias = floats(count // common["group"]).tolist(), floats(common["outputCount"]).tolist()
        return self.add(operator, [x], "Convolution2D", common=common, weight=weights, bias=bias)

    def raster(self, shape: Sequence[int], *regions: tuple[int, Sequence[int]]) -> int:
        lists = {"shape": shape, "region": [number for _, region in regions for number in region]}
        attributes = [{"key": key, "list": {"i": numbers}} for key, numbers in lists.items()]
        return self.add("Raster", [x for x, _ in regions], "Extra", attr=attributes)

    def save(self, path: Path) -> list[str]:
        path.write_text(json.dumps({"oplists": self.operations, "tensorName": self.names}))
        read = {tensor for operation in self.operations for tensor in operation["inputIndexes"]}
        return [name for tensor, name in enumerate(self.names) if tensor not in read]


def windows() -> Net:
    net = Net()
    x = net.input(floats(1, 2, 6, 5), "NC4HW4", [-1, 2, 6, 5])
    strides: dict[str, Any] = {"strideY": 2, "strideX": 2}
    for rule in ({"padMode": "SAME"}, {"padMode": "VALID"}, {"padY": 2, "padX": 1}, {"pads": [0, 1, 2, 0]}):
        net.convolve(x, 2, **strides, **rule)
        net.convolve(x, 2, "ConvolutionDepthwise", group=2, dilateY=2, relu6=True, **rule)
        net.convolve(x, 2, "Deconvolution", outputCount=1, strideY=2, **rule)
    net.convolve(x, 2, "DeconvolutionDepthwise", group=2, strideX=2, outPads=[0, 1])
    net.convolve(x, 2, group=2, outputCount=4, relu=True)
    for pool in pooling_rules():
        for kind in ("MAXPOOL", "AVEPOOL"):
            net.add("Pooling", [x], "Pool", **{"type": kind, "kernelY": 3, "kernelX": 2} | strides | pool)
    for resampling in (1, 2, 4):
        for mode in ("NotSet", "AlignCorners", "HalfPixels", "PytorchHalfPixels", "TensorflowHalfPixels"):
            net.add("Interp", [x], "Interp", resizeType=resampling, ctm=mode, outputHeight=4, outputWidth=7)
    net.add("Interp", [x], "Interp", resizeType=2, alignCorners=True, heightScale=0.7, widthScale=1.5)
    net.add("Interp", [x, net.constant([1, 1, 0.7, 1.5])], "Interp", resizeType=2, ctm="HalfPixels")
    net.add("Interp", [x, net.constant([3, 4])], "Interp", resizeType=2, halfPixelCenters=True)
    return net


def pooling_rules() -> Iterator[dict[str, Any]]:
    yield from ({"padType": "SAME"}, {"padType": "VALID"}, {}, {"ceilModel": False}, {"isGlobal": True})
    yield {"padY": 1, "padX": 1}  # The last window of a row lies wholly in the padding.
    yield {"padY": 1, "padX": 1, "countType": "EXCLUDE_PADDING"}
    yield {"pads": [1, 0, 2, 1], "ceilModel": False}
    yield {"pads": [1, 1, 1, 1], "countType": "INCLUDE_PADDING"}
    yield {"kernelY": 9, "padType": "VALID"}


def layouts() -> Net:
    net = Net()
    last = net.input(floats(2, 2, 3, 5), "NHWC")
    blocked = net.add("ConvertTensor", [last], "TensorConvertInfo", source="NHWC", dest="NC4HW4")
    net.add("ConvertTensor", [blocked], "TensorConvertInfo", source="NC4HW4", dest="NCHW")
    for layout in ("NHWC", "NCHW"):
        net.add("Reshape", [blocked], "Reshape", dims=[0, 3, -1, 2], dimType=layout)
        net.add("Reshape", [blocked, net.constant([2, 1, -1, 3])], "Reshape", dimType=layout)
    net.add("Shape", [blocked])
    net.add("Size", [blocked])
    net.add(
        "Scale", [blocked], "Scale", channels=5, scaleData=floats(5).tolist(), biasData=floats(5).tolist()
    )
    net.add("Softmax", [blocked], "Axis", axis=1)
    net.add("Flatten", [last], "Flatten", axis=1, endAxis=3)
    net.add("Transpose", [last, net.constant([3, 0, 2, 1])], "Transpose")
    net.add_many(2, "Slice", [blocked], "Slice", axis=1, slicePoints=[2])
    net.add_many(2, "Slice", [last], "Slice", axis=-1, slicePoints=[-1, 2], sourceType="TENSORFLOW")
    bounds = [net.constant(numbers) for numbers in ([-1, 1, 2, 1], [0, 0, 0, -1], [1, 1, -1, 2])]
    net.add("StridedSlice", [last, *bounds], "StridedSliceParam", beginMask=2, endMask=6, shrinkAxisMask=1)
    one, other = net.add_many(2, "Unpack", [last], "Axis", axis=1)
    net.add("Pack", [other, one], "PackParam", axis=2)
    small = net.input(floats(2, 3), "NHWC")
    for mode in ("CONSTANT", "REFLECT", "SYMMETRIC", "EDGE"):
        net.add("Padding", [small, net.constant([[1, 0], [2, 1]])], "PadParam", mode=mode)
    net.add(
        "ScatterNd", [net.constant([[1, 2], [0, 1]]), net.constant([7.0, 8.0]), net.constant([2, 3]), small]
    )
    net.add("Tile", [small, net.constant([2, 2])])
    net.add("BroadcastTo", [net.add("ExpandDims", [small], "ExpandDims", axis=1), net.constant([2, 2, 3])])
    net.add("Fill", [net.constant([2, 2]), net.constant(1.5)], "Fill")
    net.add("Range", [net.constant(number) for number in (7, 0, -3)], "Range")
    deep = net.input(floats(1, 8, 1, 2), "NCHW")
    for mode in ("DCR", "CRD"):
        net.add("DepthToSpace", [deep], "DepthSpaceParam", blockSize=2, mode=mode)
    packed = net.add(
        "Const", [], "Blob", dims=[1, 5, 1, 3], dataFormat="NC4HW4", float32s=floats(24).tolist()
    )
    net.add("BinaryOp", [blocked, packed], "BinaryOp", opType="ADD")
    return net


def rasters() -> Net:
    """A region is the offset and strides of its source, those of its target, and its size."""
    net = Net()
    x = net.input(floats(1, 5, 2, 3), "NC4HW4")
    y = net.input(floats(4, 6), "NCHW")
    net.raster([1, 6, 5, 1], (x, [0, 0, 1, 6, 0, 0, 5, 1, 1, 6, 5]))  # A transpose.
    net.raster([4, 8], (y, [0, 0, 6, 1, 9, 0, 8, 2, 1, 2, 3]))  # With gaps.
    net.raster([4, 6], (y, [0, 0, 0, 1, 0, 0, 0, 1, 1, 1, 24]), (y, [0, 0, 0, 1, 7, 0, 6, 1, 1, 2, 3]))
    net.raster([3, 4], (y, [0, 0, 6, 1, 11, 0, -4, -1, 1, 3, 4]))  # Written backward.
    net.raster(
        [17], (y, [0, 0, 6, 1, 1, 0, 5, 2, 1, 3, 2]), (x, [3, 0, 0, 1, 0, 0, 0, 7, 1, 1, 3])
    )  # No frame.
    return net


UNARY_FUNCTIONS = """ABS NEG FLOOR CEIL SQUARE EXP SIN COS TAN ATAN RECIPROCAL BNLL SINH ASINH SIGN ROUND COSH
    ERF EXPM1 SIGMOID TANH HARDSWISH GELU GELU_STANDARD SILU"""
BINARY_FUNCTIONS = """ADD SUB MUL REALDIV MINIMUM MAXIMUM GREATER GREATER_EQUAL LESS LESS_EQUAL EQUAL NOTEQUAL
    FLOORDIV MOD SquaredDifference"""


def functions() -> Net:
    net = Net()
    x = net.input(np.array([[-2.5, -0.75, 0.5], [0.25, 1.5, 3.25]], np.float32), "NHWC")
    small = net.input(np.array([0.125, 0.5, 0.875], np.float32), "NHWC")
    whole = net.input(np.array([[-7, 0, 5], [9, -4, 3]]), "NHWC")
    divisors = net.constant([2, -3, 5])
    for name in UNARY_FUNCTIONS.split():
        net.add("UnaryOp", [x], "UnaryOp", opType=name)
    for name in ("SQRT", "RSQRT", "LOG", "ASIN", "ACOS", "LOG1P", "ATANH"):
        net.add("UnaryOp", [small], "UnaryOp", opType=name)
    for name in BINARY_FUNCTIONS.split():
        net.add("BinaryOp", [x, small], "BinaryOp", opType=name)
        net.add("BinaryOp", [whole, divisors], "BinaryOp", opType=name)
    for name in ("LOGICALOR", "BITWISE_AND", "BITWISE_OR", "BITWISE_XOR"):
        net.add("BinaryOp", [whole, divisors], "BinaryOp", opType=name)
    net.add("BinaryOp", [small, x], "BinaryOp", opType="POW")
    net.add("BinaryOp", [x, small], "BinaryOp", opType="FLOORMOD")
    net.add("BinaryOp", [x, small], "BinaryOp", opType="SUB", activationType=1)
    leaky = net.add("ReLU", [x], "Relu", slope=0.25)
    for name in ("PROD", "SUM", "MAXIMUM", "SUB"):
        net.add("Eltwise", [x, leaky, x], "Eltwise", type=name)
    net.add("ELU", [x], "ELU", alpha=0.5)
    net.add("ReLU6", [x], "Relu6", minValue=-1, maxValue=2)
    net.add("Cast", [x], "CastParam", dstT="DT_INT32")
    flags = net.add("Cast", [whole], "CastParam", dstT="DT_BOOL")
    for name in ("SUM", "MEAN", "MAXIMUM", "MINIMUM", "PROD", "ANY", "ALL"):
        net.add("Reduction", [flags if name[0] == "A" else x], "ReductionParam", operation=name, dim=[-1])
    net.add("LayerNorm", [x], "LayerNorm", axis=[-1], epsilon=0.1, useRMSNorm=True)
    net.add("LayerNorm", [net.input(floats(2, 4, 2), "NCHW")], "LayerNorm", axis=[-1], epsilon=0.1, group=2)
    net.add("MatMul", [x, leaky, small], "MatMul", transposeA=True)
    net.add("MatMul", [x, small], "MatMul")
    net.add(
        "BatchMatMul",
        [net.input(floats(2, 2, 3), "NCHW"), net.input(floats(1, 4, 3), "NCHW")],
        "BatchMatMulParam",
        adjY=True,
    )
    return net


def refused_models() -> Iterator[tuple[str, Net]]:
    net = Net()
    x = net.input(floats(1, 4, 6, 6), "NC4HW4")
    for _ in range(12):
        common = {
            "kernelY": 3,
            "kernelX": 3,
            "padMode": "SAME",
            "inputCount": 4,
            "outputCount": 4,
            "relu": True,
        }
        x = net.add("Convolution", [x], "Convolution2D", common=common)
    net.add("Scale", [x], "Scale", channels=4)
    yield "stripped", net

    net = Net()
    x = net.input(floats(1, 2, 3, 3), "NC4HW4")
    net.add("Where", [net.add("LRN", [x], "LRN", localSize=3)])
    net.add("UnaryOp", [x], "UnaryOp", opType="ERFINV")
    net.add("Scale", [x], "Scale", channels=2, scaleData=[1, 2, 3])
    net.raster([4], (x, [0, 0, 0, 1, 2, 0, 0, 1, 1, 1, 3]))
    net.add("Sigmoid", [x])
    yield "operators", net


def make_from_json(folder: Path) -> None:
    source = folder / "model.json"
    options = ["--optimizeLevel", "0"]
    for make in (windows, layouts, rasters, functions):
        net = make()
        record(make.__name__, source, net.inputs, net.save(source), options)
    for name, net in refused_models():
        net.save(source)
        mnn.convert(source, FOLDER / f"refused_{name}.mnn", options)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make_from_onnx(Path(scratch))
        make_from_json(Path(scratch))
