"""Memory-bound graphs in plain ONNX operators. Each should become one kernel."""

import numpy as np
import onnx
from numpy.typing import NDArray

# In ONNX's text syntax. An input whose name starts with `learned_` becomes a seeded constant.
CHAINS = {
    "bias_gelu": """
        (float[512,3072] x, float[3072] learned_bias) => (float[512,3072] y)
        <float root_two = {1.4142135}, float one = {1}, float half = {0.5}> {
            biased = Add(x, learned_bias)
            scaled = Div(biased, root_two)
            erf = Erf(scaled)
            gate = Add(erf, one)
            gated = Mul(biased, gate)
            y = Mul(gated, half)
        }""",
    "add_layer_norm": """
        (float[2048,768] x, float[2048,768] skip, float[768] learned_scale, float[768] learned_bias)
            => (float[2048,768] y, float[2048,768] sum)
        <float two = {2}, float epsilon = {0.00001}> {
            sum = Add(x, skip)
            mean = ReduceMean<axes = [-1]>(sum)
            centred = Sub(sum, mean)
            squared = Pow(centred, two)
            variance = ReduceMean<axes = [-1]>(squared)
            padded = Add(variance, epsilon)
            deviation = Sqrt(padded)
            normal = Div(centred, deviation)
            scaled = Mul(normal, learned_scale)
            y = Add(scaled, learned_bias)
        }""",
    "masked_softmax": """
        (float[12,512,512] scores, bool[1,1,512] mask) => (float[12,512,512] y)
        <float scale = {0.125}, float masked_score = {-10000}> {
            scaled = Mul(scores, scale)
            masked = Where(mask, scaled, masked_score)
            y = Softmax<axis = -1>(masked)
        }""",
    "swiglu": """
        (float[512,5632] x) => (float[512,2816] y) {
            a, b = Split<axis = -1>(x)
            gate = Sigmoid(a)
            gated = Mul(a, gate)
            y = Mul(gated, b)
        }""",
    "rotary_embedding": """
        (float[1,512,32,128] x, float[1,1,512,128] cos, float[1,1,512,128] sin) => (float[1,32,512,128] y)
        <int64[1] start = {0}, int64[1] middle = {64}, int64[1] end = {128}, int64[1] axis = {3}> {
            heads = Transpose<perm = [0, 2, 1, 3]>(x)
            first = Slice(heads, start, middle, axis)
            second = Slice(heads, middle, end, axis)
            negated = Neg(second)
            rotated = Concat<axis = 3>(negated, first)
            along = Mul(heads, cos)
            across = Mul(rotated, sin)
            y = Add(along, across)
        }""",
    "channel_shuffle": """
        (float[4,116,56,56] a, float[4,116,56,56] b, float[1,232,1,1] learned_scale)
            => (float[4,232,56,56] y)
        <int64[5] grouped_shape = {4, 2, 116, 56, 56}, int64[4] flat_shape = {4, 232, 56, 56}> {
            rectified = Relu(b)
            joined = Concat<axis = 1>(a, rectified)
            grouped = Reshape(joined, grouped_shape)
            swapped = Transpose<perm = [0, 2, 1, 3, 4]>(grouped)
            shuffled = Reshape(swapped, flat_shape)
            y = Mul(shuffled, learned_scale)
        }""",
    "image_input": """
        (uint8[1,720,1280,3] image) => (float[1,3,736,1280] y)
        <float[3] mean = {123.675, 116.28, 103.53}, float[3] deviation = {58.395, 57.12, 57.375},
         int64[8] pads = {0, 0, 0, 0, 0, 0, 16, 0}> {
            real = Cast<to = 1>(image)
            centred = Sub(real, mean)
            normal = Div(centred, deviation)
            planes = Transpose<perm = [0, 3, 1, 2]>(normal)
            y = Pad(planes, pads)
        }""",
    "broadcast_select": """
        (bool[8,1,64,1] condition, float[8,64,1,64] a, float[1,64,64,64] b, float[1,64,1,1] learned_bias)
            => (float[8,64,64,64] y)
        <float a_scale = {0.75}, float b_scale = {1.5}> {
            scaled_a = Mul(a, a_scale)
            scaled_b = Mul(b, b_scale)
            selected = Where(condition, scaled_a, scaled_b)
            biased = Add(selected, learned_bias)
            y = Relu(biased)
        }""",
}


def draw(value: onnx.ValueInfoProto, generator: np.random.Generator) -> NDArray[np.generic]:
    shape = [dimension.dim_value for dimension in value.type.tensor_type.shape.dim]
    match value.type.tensor_type.elem_type:
        case onnx.TensorProto.BOOL:
            return generator.random(shape) < 0.75
        case onnx.TensorProto.UINT8:
            return generator.integers(256, size=shape, dtype=np.uint8)
        case _:
            return generator.standard_normal(shape, dtype=np.float32)


def build(name: str) -> tuple[onnx.ModelProto, list[NDArray[np.generic]]]:
    """The chain of that name, and seeded inputs for it."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {name} {CHAINS[name]}')
    graph = model.graph
    generator = np.random.default_rng(0)
    for value in [value for value in graph.input if value.name.startswith("learned_")]:
        graph.initializer.append(onnx.numpy_helper.from_array(draw(value, generator), value.name))
        graph.input.remove(value)
    for node in graph.node:
        node.name = f"{node.op_type}_{node.output[0]}"
    onnx.checker.check_model(model, full_check=True)
    return model, [draw(value, generator) for value in graph.input]
