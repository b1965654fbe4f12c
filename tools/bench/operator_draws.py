"""Further operator models, drawn apart from the first set to show whether its gains hold at other sizes."""

from typing import Any

import numpy as np

from bench.operator_models import Graph, Sizes, attention, case, conv, deconv, mlp, recurrent, resize


def squeeze_and_excite(g: Graph, shape: Sizes, hidden: int) -> Any:
    x = g.input(*shape)
    squeezed = g.Relu(g.Conv(g.GlobalAveragePool(x), g.weights(hidden, shape[1], 1, 1)))
    return g.Mul(x, g.Sigmoid(g.Conv(squeezed, g.weights(shape[1], hidden, 1, 1))))


def group_norm(g: Graph, shape: Sizes, groups: int) -> Any:
    grouped = g.Reshape(g.input(*shape), [shape[0], groups, -1])
    x = g.Reshape(g.InstanceNormalization(grouped, g.weights(groups), g.weights(groups)), list(shape))
    return g.Mul(x, g.Sigmoid(x))


def distances(g: Graph, rows: int, columns: int, width: int) -> Any:
    differences = g.Sub(g.input(rows, 1, width), g.input(1, columns, width))
    return g.ReduceL2(differences, [2], keepdims=0)


def overlaps(g: Graph, rows: int, columns: int) -> Any:
    (a0, a1), (b0, b1) = (
        g.Split(g.input(*shape, 4), axis=2, num_outputs=2, results=2) for shape in ((rows, 1), (1, columns))
    )
    return g.ReduceProd(g.Relu(g.Sub(g.Min(a1, b1), g.Max(a0, b0))), [2], keepdims=0)


def pool(g: Graph, operator: str, shape: Sizes, window: Sizes, stride: int, pad: int = 0) -> Any:
    axes = len(window)
    return getattr(g, operator)(
        g.input(*shape), kernel_shape=window, strides=[stride] * axes, pads=[pad] * 2 * axes
    )


# The second draw
case("2/deconv2d_k3s2", lambda g: deconv(g, (1, 96, 45, 45), 48, (3, 3), 2, 1))
case("2/deconv2d_k5s2_to_rgb", lambda g: deconv(g, (1, 128, 90, 60), 3, (5, 5), 2, 2))
case("2/deconv2d_k16s8_grouped", lambda g: deconv(g, (1, 19, 40, 40), 19, (16, 16), 8, 4, group=19))
case("2/deconv3d_k2s2", lambda g: deconv(g, (1, 64, 12, 20, 20), 32, (2, 2, 2), 2, 0))
case("2/deconv1d_k11s5", lambda g: deconv(g, (1, 192, 600), 96, (11,), 5, 3))
case("2/conv2d_patches", lambda g: conv(g, (1, 3, 336, 336), 320, (14, 14), strides=[14, 14], pads=[0] * 4))
case("2/conv2d_from_gray", lambda g: conv(g, (1, 1, 400, 300), 24, (5, 5)))
case("2/conv2d_to_mask", lambda g: conv(g, (1, 40, 200, 200), 1, (3, 3)))
case("2/conv2d_1x7", lambda g: conv(g, (1, 160, 17, 17), 192, (1, 7)))
case("2/conv2d_dilated18", lambda g: conv(g, (1, 320, 41, 41), 96, (3, 3), dilations=[18, 18]))
case("2/conv2d_depthwise_k13", lambda g: conv(g, (1, 96, 48, 48), 96, (13, 13), group=96))
case("2/conv2d_depthwise_doubling", lambda g: conv(g, (1, 48, 80, 80), 96, (3, 3), group=48))
case("2/conv2d_groups4", lambda g: conv(g, (1, 240, 30, 30), 240, (1, 1), group=4))
case("2/conv1d_raw_audio", lambda g: conv(g, (1, 1, 48000), 256, (10,), strides=[5]))
case("2/conv1d_positions", lambda g: conv(g, (1, 384, 150), 384, (64,), group=8))
case("2/conv3d_depthwise", lambda g: conv(g, (1, 54, 13, 40, 40), 54, (3, 3, 3), group=54))
case("2/resize_linear_down", lambda g: resize(g, (1, 3, 1080, 1920), (360, 640), mode="linear"))
case("2/resize_nearest_odd", lambda g: resize(g, (1, 80, 38, 50), (75, 100), mode="nearest"))
case("2/resize_trilinear", lambda g: resize(g, (1, 8, 24, 40, 40), (48, 80, 80), mode="linear"))
case("2/resize_linear_1d", lambda g: resize(g, (1, 80, 700), (2100,), mode="linear"))
case("2/max_pool_k5", lambda g: pool(g, "MaxPool", (1, 192, 40, 24), (5, 5), 1, 2))
case("2/max_pool_1d", lambda g: pool(g, "MaxPool", (8, 100, 2000), (4,), 4))
case("2/average_pool_k8s8", lambda g: pool(g, "AveragePool", (1, 96, 120, 120), (8, 8), 8))
case("2/average_pool_k25_1d", lambda g: pool(g, "AveragePool", (32, 21, 720), (25,), 1, 12))
case("2/sort_rows", lambda g: g.TopK(g.input(300, 700), [700], results=2))
case("2/sort_long", lambda g: g.TopK(g.input(1, 32000), [32000], results=2))
case("2/topk_8_of_64", lambda g: g.TopK(g.input(2000, 64), [8], results=2))
case("2/topk_outer", lambda g: g.TopK(g.input(3000, 80), [100], axis=0, results=2))
case("2/argmin_of_5", lambda g: g.ArgMin(g.input(150000, 5), axis=1))
case("2/cumsum_one_line", lambda g: g.CumSum(g.input(900000), 0))
case("2/cumsum_int64", lambda g: g.CumSum(g.input(64, 3000), 1), np.int64)
case("2/gather_elements", lambda g: g.GatherElements(g.input(900, 600), g.indices(900, 200, bound=600), axis=1))
case("2/gather_nd", lambda g: g.GatherND(g.input(200, 200, 48), g.indices(15000, 2, bound=200)))
case("2/rnn_batch4", lambda g: recurrent(g, "RNN", 1, 300, 4, 96, 200))
case("2/lstm_wide", lambda g: recurrent(g, "LSTM", 4, 40, 8, 320, 640))
case("2/matmul_5_rows", lambda g: g.MatMul(g.input(5, 1500), g.weights(1500, 3000)))
case("2/matmul_to_10", lambda g: g.MatMul(g.input(9000, 300), g.weights(300, 10)))
case("2/matmul_outer", lambda g: g.MatMul(g.input(40, 300, 1), g.input(40, 1, 200)))
case("2/matmul_batched_17", lambda g: g.MatMul(g.input(900, 17, 33), g.input(900, 33, 17)))
case("2/mlp_float64_one_row", lambda g: mlp(g, 1, 300), np.float64)
case("2/attention_windows", lambda g: attention(g, 400, 49, 49, 32))
case("2/distances_3d", lambda g: distances(g, 1200, 900, 3))
case("2/distances_64d", lambda g: distances(g, 300, 500, 64))
case("2/box_overlaps", lambda g: overlaps(g, 900, 700))
case("2/squeeze_and_excite", lambda g: squeeze_and_excite(g, (1, 288, 38, 38), 72))
case("2/group_norm_swish", lambda g: group_norm(g, (1, 320, 48, 48), 32))
case("2/log_softmax_29", lambda g: g.LogSoftmax(g.input(20000, 29)))
case("2/log_sum_exp_outer", lambda g: g.ReduceLogSumExp(g.input(700, 1100), [0]))
case("2/transpose_uint8", lambda g: g.Transpose(g.input(1500, 1100)), np.uint8)
case("2/space_to_depth", lambda g: g.SpaceToDepth(g.input(1, 12, 320, 320), blocksize=2))
