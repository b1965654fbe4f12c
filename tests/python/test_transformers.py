"""The operators that ONNX Runtime's tools write, against NumPy."""

import numpy as np
import onnx
import pytest
from test_fuse_graph import save
from test_open_sizes import draw, log  # noqa: F401

import fuse_graph


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def heads(x, count):
    return x.reshape(*x.shape[:2], count, -1).transpose(0, 2, 1, 3)


def attend(queries, keys, values, bias):
    weights = softmax(queries @ keys.swapaxes(2, 3) / np.sqrt(queries.shape[3]) + bias)
    return (weights @ values).transpose(0, 2, 1, 3).reshape(len(queries), queries.shape[2], -1)


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)


def run(folder, graph, inputs, **initializers):
    return fuse_graph.load(save(folder / "model.onnx", graph, **initializers)).run(inputs)


DECODER = """(float[batch, new, 128] qkv, int64[batch, total] mask, float[batch, 2, past, size] past_key,
    float[batch, 2, past, size] past_value) => (float[] y, float[] present_key, float[] present_value)
    <int64[1] one = {1}> {
    ends = ReduceSum(mask, one)
    wide_last = Sub(ends, one)
    last = Cast<to = 6>(wide_last)
    wide_total = Shape<start = 1>(mask)
    total = Cast<to = 6>(wide_total)
    y, present_key, present_value = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2,
        do_rotary = 1, local_window_size = 9>(qkv, , , past_key, past_value, last, total, cos, sin) }"""


def test_a_decoder_is_compiled_ahead_and_agrees_with_attention_over_the_whole_text(tmp_path, log):  # noqa: F811
    cos, sin, qkv = draw(99, 8), draw(100, 8), 4 * draw(1, 70, 128)
    fuse_graph.optimize(save(tmp_path / "model.onnx", DECODER, cos=cos, sin=sin[:99]), tmp_path / "model.fb")
    queries, keys, values = np.split(heads(qkv, 8), [4, 6], 1)
    queries, keys = (
        np.concatenate([a * cos[:70] - b * sin[:70], a * sin[:70] + b * cos[:70]], 3)
        for a, b in (np.split(queries, 2, 3), np.split(keys, 2, 3))
    )
    age = np.arange(70)[:, None] - np.arange(70)
    want = attend(
        queries, keys.repeat(2, 1), values.repeat(2, 1), np.where((age >= 0) & (age < 9), 0, -np.inf)
    )

    model, cache = fuse_graph.load(tmp_path / "model.fb"), [np.zeros((1, 2, 0, 16), "f4")] * 2
    log()
    for start, end in [(0, 12), *zip(range(12, 70), range(13, 71), strict=True)]:
        inputs = {"qkv": qkv[:, start:end], "mask": np.ones((1, end), "i8")}
        y, *cache = model.run(inputs | {"past_key": cache[0], "past_value": cache[1]})
        np.testing.assert_allclose(y, want[:, start:end], atol=1e-5)
    np.testing.assert_allclose(cache, [keys, values], atol=1e-6)
    assert "pass fuse" not in log()


def test_a_cache_that_is_shorter_than_the_mask_says_is_an_error(tmp_path):
    past = np.zeros((1, 2, 3, 16), "f4")
    inputs = {"qkv": draw(1, 1, 128), "mask": np.ones((1, 9), "i8"), "past_key": past, "past_value": past}
    with pytest.raises(fuse_graph.Error, match="GroupQueryAttention"):
        run(tmp_path, DECODER, inputs, cos=draw(99, 8), sin=draw(99, 8))


def test_a_fused_bert_layer(tmp_path):
    graph = """(int32[b, s] ids, int32[b, s] mask) => (float[b, s, 16] y) {
        x, ends = com.microsoft.EmbedLayerNormalization(ids, , words, places, , gamma, beta, mask)
        mixed = com.microsoft.Attention<num_heads = 2>(x, w, bias, ends)
        curved = com.microsoft.FastGelu(mixed, beta)
        y = com.microsoft.SkipLayerNormalization(curved, x, gamma, beta, gamma) }"""
    tables = {"words": draw(9, 16), "places": draw(8, 16), "w": draw(16, 48), "bias": draw(48)}
    gamma, beta = draw(16) + 1, draw(16)
    ids, mask = np.arange(10, dtype="i4").reshape(2, 5) % 9, np.array([[1] * 5, [1, 1, 1, 0, 0]], "i4")
    (y,) = run(tmp_path, graph, {"ids": ids, "mask": mask}, gamma=gamma, beta=beta, **tables)

    x = layer_norm(tables["words"][ids] + tables["places"][:5]) * gamma + beta
    parts = np.split(heads(x @ tables["w"] + tables["bias"], 6), 3, 1)
    z = attend(*parts, -10000 * (1 - mask[:, None, None])) + beta
    curved = z / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z**3)))
    np.testing.assert_allclose(y, layer_norm(curved + x + gamma) * gamma + beta, atol=1e-5)


def test_multi_head_attention_continues_its_past(tmp_path):
    graph = """(float[1, s, 8] x, float[1, 2, p, 4] past) => (float[1, s, 8] y, float[1, 2, t, 4] present) {
        y, present = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>(
            x, x, x, , , , past, past) }"""
    x = 4 * draw(1, 7, 8)
    y, present = run(tmp_path, graph, {"x": x[:, 4:], "past": heads(x[:, :4], 2)})
    want = attend(*[heads(x, 2)] * 3, np.triu(np.full((7, 7), -np.inf), 1))
    np.testing.assert_allclose(y, want[:, 4:], atol=1e-5)
    np.testing.assert_array_equal(present, heads(x, 2))


def test_fused_products_apply_their_flags_and_activations(tmp_path):
    graph = """(float[3, 4] a, float[3, 2] b) => (float[4, 2] scaled, float[4, 2] leaky) {
        scaled = com.microsoft.FusedMatMul<transA = 1, alpha = 0.5>(a, b)
        leaky = com.microsoft.FusedGemm<transA = 1, activation = "LeakyRelu", activation_alpha = 0.25>(a, b)
    }"""
    a, b = draw(3, 4), draw(3, 2)
    want = [a.T @ b / 2, np.maximum(a.T @ b, a.T @ b / 4)]
    np.testing.assert_allclose(run(tmp_path, graph, {"a": a, "b": b}), want, atol=1e-6)


def test_a_quantized_bert_layer(tmp_path):
    graph = """(int32[b, s] ids) => (float[b, s, 16] x, float[b, s, 16] y) {
        x, ends = com.microsoft.QEmbedLayerNormalization(
            ids, , words, places, , gamma, beta, , step, step, , step, step, zero, zero, , zero, zero)
        codes = QuantizeLinear(x, step, zero)
        y = com.microsoft.QAttention<num_heads = 2>(codes, w, bias, step, scale, , zero) }"""
    shapes = {"words": (9, 16), "places": (8, 16), "gamma": (16,), "beta": (1, 16)}
    tables = {name: (128 + 60 * draw(*shape)).astype("u1") for name, shape in shapes.items()}
    tables["beta"] = tables["beta"][0]
    w, bias, step = (200 * draw(16, 48)).astype("i1"), draw(48), np.array(1 / 32, "f4")
    ids, numbers = np.arange(10, dtype="i4").reshape(2, 5) % 9, {"step": step, "scale": np.array(0.01, "f4")}
    x, y = run(tmp_path, graph, {"ids": ids}, w=w, bias=bias, zero=np.array(128, "u1"), **numbers, **tables)

    words, places, gamma, beta = ((table - 128.0) * step for table in tables.values())
    np.testing.assert_allclose(x, layer_norm(words[ids] + places[:5]) * gamma + beta, atol=1e-5)
    projected = (x / step).round() * step @ w * 0.01 + bias
    np.testing.assert_allclose(y, attend(*np.split(heads(projected, 6), 3, 1), 0), atol=1e-5)


def test_a_fused_convolution_adds_before_its_activation(tmp_path):
    graph = """(float[1, 3, 4, 4] x, float[1, 2, 4, 4] z) => (float[1, 2, 4, 4] y) {
        y = com.microsoft.FusedConv<activation = "Clip", activation_params = [-0.1, 0.2]>(x, w, bias, z) }"""
    x, z, w, bias = draw(1, 3, 4, 4), draw(1, 2, 4, 4), draw(2, 3, 1, 1), draw(2)
    want = np.einsum("nchw,mc->nmhw", x, w[..., 0, 0]) + bias[:, None, None] + z
    (y,) = run(tmp_path, graph, {"x": x, "z": z}, w=w, bias=bias)
    np.testing.assert_allclose(y, want.clip(-0.1, 0.2), atol=1e-6)


def test_rotary_embedding_counts_on_from_one_position(tmp_path):
    graph = """(float[1, s, 16] x, int64[1] first) => (float[1, s, 16] y) {
        y = com.microsoft.RotaryEmbedding<interleaved = 1>(x, first, cos, sin) }"""
    x, angles = draw(1, 3, 16), 6 * draw(9, 4)
    (y,) = run(tmp_path, graph, {"x": x, "first": np.array([5])}, cos=np.cos(angles), sin=np.sin(angles))
    want = x.view("c8") * np.tile(np.exp(1j * angles[5:8]), 2)
    np.testing.assert_allclose(y.view("c8"), want, atol=1e-6)


def packed(codes, bits):
    parts = codes.reshape(*codes.shape[:-1], -1, 8 // bits) << np.arange(0, 8, bits)
    return parts.sum(-1).astype("u1")


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("rows", [1, 37])
def test_blocked_weights_stay_small_in_the_file(tmp_path, rows, bits, has_zeros):
    graph = f"""(float[{rows}, 512] x) => (float[{rows}, 300] y) {{
        y = com.microsoft.MatMulNBits<K = 512, N = 300, bits = {bits}, block_size = 64>(
            x, codes, scales{", zeros" if has_zeros else ""}) }}"""
    random = np.random.default_rng(bits)
    codes, zeros = random.integers(0, 2**bits, (300, 8, 64)), random.integers(0, 2**bits, (300, 8))
    scales, x = draw(300, 8) / 2**bits, draw(rows, 512)
    source = save(
        tmp_path / "model.onnx", graph, codes=packed(codes, bits), scales=scales, zeros=packed(zeros, bits)
    )
    fuse_graph.optimize(source, tmp_path / "model.fb")
    weights = (codes - (zeros[..., None] if has_zeros else 2 ** (bits - 1))) * scales[..., None]
    (y,) = fuse_graph.load(tmp_path / "model.fb").run({"x": x})
    np.testing.assert_allclose(y, x @ weights.reshape(300, 512).T, atol=1e-5)
    assert (tmp_path / "model.fb").stat().st_size < 1.4 * codes.size * bits / 8


def with_int4(path, numbers):
    model = onnx.load(path)
    table = onnx.TensorProto(name="table", data_type=22, dims=numbers.shape)
    table.raw_data = packed(numbers.ravel() & 15, 4).tobytes()
    model.graph.initializer.append(table)
    onnx.save(model, path)
    return path


def test_a_table_of_four_bits_is_gathered_and_kept_in_an_open_file(tmp_path):
    graph = """(int64[n] ids) => (float[n, 64] y) {
        y = com.microsoft.GatherBlockQuantized<block_size = 32>(table, ids, scales) }"""
    table, scales = (draw(100, 64) * 16 - 0.5).round().astype(int), draw(100, 2)
    fuse_graph.optimize(
        with_int4(save(tmp_path / "model.onnx", graph, scales=scales), table), tmp_path / "model.fb"
    )
    model = fuse_graph.load(tmp_path / "model.fb")
    for ids in (np.array([3, -1]), np.arange(5000) % 100):
        np.testing.assert_allclose(model.run({"ids": ids})[0], (table * scales.repeat(32, 1))[ids], rtol=1e-6)
    with pytest.raises(fuse_graph.Error, match="GatherBlockQuantized"):
        model.run({"ids": np.array([100])})


def test_four_bits_are_not_mistaken_for_eight(tmp_path):
    graph = "(float[2] x) => (int8[2] y) <float[2] s = {1, 1}> { y = QuantizeLinear<axis = 0>(x, s, table) }"
    with pytest.raises(fuse_graph.Error, match="has 4 bits"):
        fuse_graph.load(with_int4(save(tmp_path / "model.onnx", graph), np.zeros(2, int)))
