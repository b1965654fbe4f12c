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


def conv_pair(g: Graph, shape: Sizes, middle: int, filters: int) -> Any:
    hidden = g.LeakyRelu(conv(g, shape, middle, (3, 3)))
    return g.Conv(hidden, g.weights(filters, middle, 3, 3), pads=[1] * 4)


def local_correlation(g: Graph, shape: Sizes, reach: int) -> Any:
    first, second = g.input(*shape), g.Pad(g.input(*shape), [0, 0, 0, reach, 0, 0, 0, 0])
    shifted = (g.Slice(second, [shift], [shift + shape[3]], [3]) for shift in range(reach))
    return g.Concat(*(g.ReduceMean(g.Mul(first, other), [1]) for other in shifted), axis=1)


def expected_position(g: Graph, rows: int, bins: int) -> Any:
    return g.MatMul(g.Softmax(g.input(rows, bins)), g.weights(bins, 1))


def rolled(g: Graph, shape: Sizes, shift: int) -> Any:
    x = g.input(*shape)
    for axis in (1, 2):
        x = g.Concat(g.Slice(x, [shift], [shape[axis]], [axis]), g.Slice(x, [0], [shift], [axis]), axis=axis)
    return x


def channel_norm(g: Graph, shape: Sizes) -> Any:
    x = g.input(*shape)
    centred = g.Sub(x, g.ReduceMean(x, [1]))
    return g.Div(centred, g.Sqrt(g.Add(g.ReduceMean(g.Mul(centred, centred), [1]), 1e-6)))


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
case(
    "2/gather_elements", lambda g: g.GatherElements(g.input(900, 600), g.indices(900, 200, bound=600), axis=1)
)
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

# The third draw
case("3/deconv2d_k5s2", lambda g: deconv(g, (1, 160, 21, 33), 160, (5, 5), 2, 2))
case("3/deconv2d_k3s1", lambda g: deconv(g, (1, 40, 70, 70), 20, (3, 3), 1, 1))
case("3/deconv2d_k7s3", lambda g: deconv(g, (1, 72, 31, 31), 24, (7, 7), 3, 2))
case("3/deconv3d_k3s2", lambda g: deconv(g, (1, 48, 9, 15, 15), 24, (3, 3, 3), 2, 1))
case("3/deconv1d_depthwise_k12s2", lambda g: deconv(g, (1, 96, 5000), 96, (12,), 2, 5, group=96))
case("3/conv2d_k11s4", lambda g: conv(g, (1, 3, 227, 227), 96, (11, 11), strides=[4, 4]))
case("3/conv2d_8_channels", lambda g: conv(g, (1, 8, 270, 480), 8, (3, 3)))
case("3/conv2d_to_2", lambda g: conv(g, (1, 196, 55, 128), 2, (3, 3)))
case("3/conv2d_pointwise_to_5", lambda g: conv(g, (1, 36, 300, 300), 5, (1, 1)))
case("3/conv2d_9x1_depthwise", lambda g: conv(g, (1, 72, 90, 90), 72, (9, 1), group=72))
case(
    "3/conv2d_depthwise_dilated",
    lambda g: conv(g, (1, 304, 65, 65), 304, (3, 3), group=304, dilations=[6, 6]),
)
case("3/conv2d_groups_of_8", lambda g: conv(g, (1, 232, 28, 28), 232, (3, 3), group=29, strides=[2, 2]))
case("3/conv2d_sobel", lambda g: conv(g, (1, 1, 900, 1200), 2, (3, 3)))
case("3/conv2d_batch_of_small", lambda g: conv(g, (96, 20, 8, 8), 50, (5, 5)))
case("3/conv2d_pair", lambda g: conv_pair(g, (1, 12, 135, 240), 44, 12))
case("3/conv1d_k1_wide", lambda g: conv(g, (1, 768, 333), 1100, (1,)))
case("3/conv1d_sinc_k251", lambda g: conv(g, (1, 1, 32000), 80, (251,)))
case("3/conv1d_dilated_256", lambda g: conv(g, (1, 144, 600), 144, (3,), dilations=[256]))
case("3/conv3d_temporal", lambda g: conv(g, (1, 90, 10, 28, 28), 64, (3, 1, 1)))
case("3/matmul_float64", lambda g: g.MatMul(g.input(700, 90), g.weights(90, 130)), np.float64)
case("3/resize_cubic_down", lambda g: resize(g, (1, 3, 600, 800), (384, 384), mode="cubic"))
case("3/resize_linear_features", lambda g: resize(g, (1, 200, 19, 25), (38, 50), mode="linear"))
case("3/resize_nearest_uint8", lambda g: resize(g, (1, 3, 480, 640), (1080, 1440), mode="nearest"), np.uint8)
case("3/grid_sample_rgb", lambda g: g.GridSample(g.input(1, 3, 360, 480), g.input(1, 300, 400, 2)))
case("3/max_pool_3d", lambda g: pool(g, "MaxPool", (1, 40, 12, 50, 50), (3, 3, 3), 2, 1))
case("3/max_pool_k2", lambda g: pool(g, "MaxPool", (1, 20, 333, 333), (2, 2), 2))
case("3/average_pool_k31", lambda g: pool(g, "AveragePool", (1, 2, 352, 352), (31, 31), 1, 15))
case("3/global_max_pool", lambda g: g.GlobalMaxPool(g.input(6, 900, 13, 13)))
case("3/topk_1_of_300", lambda g: g.TopK(g.input(5000, 300), [1], results=2))
case("3/topk_1000_of_90k", lambda g: g.TopK(g.input(1, 90000), [1000], results=2))
case("3/topk_smallest_float64", lambda g: g.TopK(g.input(400, 2500), [16], largest=0, results=2), np.float64)
case("3/cumsum_short_lines", lambda g: g.CumSum(g.input(60000, 12), 1))
case("3/cumsum_reversed", lambda g: g.CumSum(g.input(30, 200, 150), 1, reverse=1, exclusive=1))
case("3/gather_columns_of_3", lambda g: g.Gather(g.input(50000, 3), g.indices(200000, bound=50000)))
case("3/scatter_rows", lambda g: g.ScatterND(g.input(9000, 96), g.indices(1, 1, bound=9000), g.input(1, 96)))
case("3/gru_wide", lambda g: recurrent(g, "GRU", 3, 150, 1, 80, 384, directions=2))
case("3/lstm_tiny", lambda g: recurrent(g, "LSTM", 4, 2000, 1, 10, 20))
case("3/matmul_13_rows", lambda g: g.MatMul(g.input(13, 900), g.weights(900, 2100)))
case("3/matmul_weights_first", lambda g: g.MatMul(g.weights(80, 257), g.input(257, 3000)))
case("3/matmul_batched_3x3", lambda g: g.MatMul(g.input(60000, 3, 3), g.input(60000, 3, 1)))
case("3/attention_few_keys", lambda g: attention(g, 8, 2500, 77, 40))
case("3/attention_few_queries", lambda g: attention(g, 8, 7, 4100, 16))
case("3/local_correlation", lambda g: local_correlation(g, (1, 32, 60, 110), 12))
case("3/expected_position", lambda g: expected_position(g, 33600, 17))
case("3/channel_norm", lambda g: channel_norm(g, (1, 80, 100, 150)))
case("3/layer_norm_of_24", lambda g: g.LayerNormalization(g.input(40000, 24), g.weights(24), g.weights(24)))
case("3/reduce_max_middle", lambda g: g.ReduceMax(g.input(12000, 32, 9), [1]))
case("3/rolled", lambda g: rolled(g, (1, 70, 70, 180), 3))
case("3/erf_float16", lambda g: g.Erf(g.input(1100, 900)), np.float16)
case("3/transpose_5d", lambda g: g.Transpose(g.input(4, 3, 85, 40, 40), perm=[0, 1, 3, 4, 2]))

# The fourth draw
case("4/deconv2d_k6s2", lambda g: deconv(g, (1, 28, 77, 51), 28, (6, 6), 2, 2))
case("4/deconv2d_k3s2_to_mask", lambda g: deconv(g, (1, 24, 161, 161), 1, (3, 3), 2, 1))
case("4/deconv2d_k4s2_groups8", lambda g: deconv(g, (1, 128, 26, 26), 128, (4, 4), 2, 1, group=8))
case("4/deconv1d_k20s10", lambda g: deconv(g, (1, 400, 130), 200, (20,), 10, 5))
case("4/deconv1d_to_wave", lambda g: deconv(g, (1, 300, 3000), 1, (21,), 10, 0))
case("4/conv2d_k7_to_rgb", lambda g: conv(g, (1, 28, 180, 180), 3, (7, 7)))
case("4/conv2d_k6s2_stem", lambda g: conv(g, (1, 3, 416, 416), 40, (6, 6), strides=[2, 2]))
case("4/conv2d_k5", lambda g: conv(g, (1, 56, 37, 49), 104, (5, 5)))
case("4/conv2d_13_bands", lambda g: conv(g, (1, 13, 120, 120), 35, (3, 3)))
case("4/conv2d_dilated5", lambda g: conv(g, (1, 140, 14, 22), 140, (3, 3), dilations=[5, 5]))
case("4/conv2d_depthwise_1x21", lambda g: conv(g, (1, 44, 100, 100), 44, (1, 21), group=44))
case("4/conv2d_depthwise_k17", lambda g: conv(g, (1, 3, 300, 300), 3, (17, 17), group=3))
case("4/conv2d_depthwise_k5s2", lambda g: conv(g, (2, 150, 47, 47), 150, (5, 5), group=150, strides=[2, 2]))
case("4/conv2d_spectrogram", lambda g: conv(g, (1, 1, 700, 81), 144, (3, 3), strides=[2, 2]))
case("4/conv1d_12_leads", lambda g: conv(g, (4, 12, 5000), 28, (15,)))
case("4/conv1d_to_wave", lambda g: conv(g, (1, 36, 60000), 1, (7,)))
case("4/conv1d_resample", lambda g: conv(g, (1, 1, 132300), 16, (475,), strides=[44]))
case("4/conv1d_depthwise_k4", lambda g: conv(g, (1, 1400, 220), 1400, (4,), group=1400))
case("4/conv3d_stem", lambda g: conv(g, (1, 1, 30, 64, 64), 20, (3, 5, 5), strides=[1, 2, 2]))
case("4/resize_linear_mask", lambda g: resize(g, (5, 1, 96, 96), (700, 900), mode="linear"))
case("4/resize_linear_tiny", lambda g: resize(g, (1, 400, 3, 3), (45, 45), mode="linear"))
case("4/resize_cubic_features", lambda g: resize(g, (1, 300, 16, 16), (27, 37), mode="cubic"))
case("4/resize_nearest_down", lambda g: resize(g, (1, 30, 250, 250), (84, 84), mode="nearest"))
case("4/max_pool_k7s3", lambda g: pool(g, "MaxPool", (1, 70, 100, 100), (7, 7), 3, 3))
case("4/max_pool_time", lambda g: pool(g, "MaxPool", (30, 128, 198), (198,), 1))
case("4/average_pool_k2", lambda g: pool(g, "AveragePool", (1, 150, 58, 58), (2, 2), 2))
case("4/average_pool_3d", lambda g: pool(g, "AveragePool", (1, 100, 8, 30, 30), (4, 7, 7), 1))
case("4/topk_5_of_1000", lambda g: g.TopK(g.input(250, 1000), [5], results=2))
case("4/topk_100_of_8400", lambda g: g.TopK(g.input(12, 8400), [100], results=2))
case("4/topk_smallest_1", lambda g: g.TopK(g.input(700, 900), [1], largest=0, results=2))
case("4/topk_int64", lambda g: g.TopK(g.indices(20, 9000, bound=10**9), [30], results=2), np.int64)
case("4/argmax_middle", lambda g: g.ArgMax(g.input(90, 600, 17), axis=1))
case("4/cumsum_columns_of_2", lambda g: g.CumSum(g.input(200000, 2), 0))
case("4/cumsum_float64", lambda g: g.CumSum(g.input(9, 50000), 1), np.float64)
case("4/gather_middle", lambda g: g.Gather(g.input(24, 900, 20), g.indices(1500, bound=900), axis=1))
case("4/gru_small", lambda g: recurrent(g, "GRU", 3, 700, 2, 24, 48))
case("4/lstm_batch30", lambda g: recurrent(g, "LSTM", 4, 26, 30, 200, 96, directions=2))
case("4/matmul_2_rows", lambda g: g.MatMul(g.input(2, 2600), g.weights(2600, 700)))
case("4/matmul_to_2", lambda g: g.MatMul(g.input(5000, 520), g.weights(520, 2)))
case("4/matmul_from_7", lambda g: g.Relu(g.MatMul(g.input(11000, 7), g.weights(7, 190))))
case("4/matmul_gram", lambda g: g.Gemm(g.input(70, 21000), g.input(70, 21000), transB=1))
case("4/mlp_odd", lambda g: mlp(g, 333, 111))
case("4/mlp_float64_narrow", lambda g: mlp(g, 3000, 14), np.float64)
case("4/attention_heads_of_8", lambda g: attention(g, 16, 370, 370, 8))
case("4/softmax_2", lambda g: g.Softmax(g.input(1, 2, 500, 500), axis=1))
case("4/reduce_mean_two_axes", lambda g: g.ReduceMean(g.input(20, 60, 30, 50), [0, 2]))
case("4/lp_normalization", lambda g: g.LpNormalization(g.input(7000, 130)))
case("4/asinh", lambda g: g.Asinh(g.input(800, 1000)))
case("4/pad_edge", lambda g: g.Pad(g.input(1, 20, 200, 210), [0, 0, 5, 5] * 2, mode="edge"))
case("4/transpose_pairs", lambda g: g.Transpose(g.input(300, 400, 2), perm=[1, 0, 2]))
