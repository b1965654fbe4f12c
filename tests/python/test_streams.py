"""A stream keeps some outputs as the next run's inputs, and appends to a cache in place."""

import gc

import numpy as np
import pytest
from test_fuse_graph import save
from test_open_sizes import draw, log, optimized  # noqa: F401
from test_transformers import DECODER, attend, heads

import fuse_graph

# It looks a token up after appending its row, so a bad token fails a run that has written to the cache.
CACHED = """({0}[batch, 2, new, 8] x, int64[batch] token, {0}[batch, 2, past, 8] past_key)
    => ({0}[batch, 2, new, 8] y, {0}[batch, 2, total, 8] present_key) <{0}[3] table = {{{1}}}> {{
    present_key = Concat<axis = 2>(past_key, x)
    turned = Transpose<perm = [0, 1, 3, 2]>(present_key)
    scores = MatMul(x, turned)
    weights = Softmax<axis = -1>(scores)
    mixed = MatMul(weights, present_key)
    picked = Gather(table, token)
    shift = ReduceSum(picked)
    y = Add(mixed, shift) }}"""
GOOD = np.array([0])


def last_of(rows):
    y = attend(rows[:, :, -1:] * np.sqrt(8), rows, rows, 0)
    return heads(y, 2)


@pytest.fixture
def cached(tmp_path):
    return fuse_graph.load(optimized(tmp_path, CACHED.format("float", "0, 1, 2")))


@pytest.mark.parametrize("batch", [1, 3])
def test_a_stream_gives_the_bits_of_the_loop_across_rungs(cached, batch):
    rows, stream, past = 4 * draw(batch, 2, 300, 8), cached.stream(), np.zeros((batch, 2, 0, 8), "f4")
    assert [port.name for port in stream.outputs] == ["y"]
    ends = [5, *range(6, 20), 250, *range(251, 270), 274, 275]
    for start, end in zip([0, *ends], ends, strict=False):
        inputs = {"x": rows[:, :, start:end], "token": GOOD.repeat(batch)}
        want, past = cached.run(inputs | {"past_key": past})
        np.testing.assert_array_equal(stream.run(inputs), [want])
        np.testing.assert_allclose(want[:, :, -1:], last_of(rows[:, :, :end]), atol=1e-5)
    np.testing.assert_array_equal(stream.state()["past_key"], rows[:, :, :275])
    np.testing.assert_array_equal(past, rows[:, :, :275])


def test_a_long_cache_is_split_among_threads_with_the_same_bits(tmp_path):
    path, rows = optimized(tmp_path, CACHED.format("float", "0, 1, 2")), 4 * draw(1, 2, 5001, 8)
    for length in (1000, 1023, 1024, 3333, 5000):
        inputs = {"x": rows[:, :, length : length + 1], "token": GOOD, "past_key": rows[:, :, :length]}
        alone, shared = (fuse_graph.load(path, threads=threads).run(inputs) for threads in (1, 3))
        np.testing.assert_array_equal(alone[0], shared[0])
        np.testing.assert_array_equal(shared[1], rows[:, :, : length + 1])
        np.testing.assert_allclose(alone[0], last_of(shared[1]), atol=1e-5)


def test_a_cache_of_float16_grows_in_its_own_type(tmp_path):
    stream = fuse_graph.load(optimized(tmp_path, CACHED.format("float16", "0, 0, 0"))).stream()
    rows = (4 * draw(1, 2, 9, 8)).astype("f2")
    for end in range(1, 10):
        (y,) = stream.run({"x": rows[:, :, end - 1 : end], "token": GOOD})
        np.testing.assert_allclose(y, last_of(rows[:, :, :end].astype("f4")), atol=2e-3)
    np.testing.assert_array_equal(stream.state()["past_key"], rows, strict=True)


def test_streams_are_independent_and_a_failed_run_changes_nothing(cached):
    rows, first, second = draw(1, 2, 8, 8), cached.stream(), cached.stream()
    for step in range(8):
        first.run({"x": rows[:, :, step : step + 1], "token": GOOD})
        second.run({"x": -rows[:, :, step : step + 1], "token": GOOD})
        with pytest.raises(fuse_graph.Error, match="out of range"):
            first.run({"x": np.full((1, 2, 1, 8), np.nan, "f4"), "token": np.array([3])})
        with pytest.raises(fuse_graph.Error, match="out of range"):
            second.run({"x": rows[:, :, :1], "token": np.array([3]), "past_key": rows})
    np.testing.assert_array_equal(first.state()["past_key"], rows)
    np.testing.assert_array_equal(second.state()["past_key"], -rows)


def test_a_given_input_replaces_the_state_and_is_not_written_to(cached):
    rows, stream = draw(1, 2, 6, 8), cached.stream()
    given = rows[:, :, :4].copy()
    stream.run({"x": rows[:, :, :2], "token": GOOD})
    stream.run({"x": rows[:, :, 4:5], "token": GOOD, "past_key": given})
    np.testing.assert_array_equal(given, rows[:, :, :4])
    given[:] = np.nan
    np.testing.assert_allclose(stream.run({"x": rows[:, :, 5:], "token": GOOD})[0], last_of(rows), atol=1e-6)


def test_a_recurrent_state_starts_as_zeros_and_outlives_its_model(tmp_path):
    graph = "(float[n, 2] x, float[n, 2] total) => (float[n, 2] y, float[n, 2] next) "
    path = save(tmp_path / "model.onnx", graph + "{ next = Add(total, x) y = Neg(total) }")
    stream = fuse_graph.load(path).stream({"next": "total"})
    gc.collect()
    assert [stream.run({"x": np.ones((3, 2), "f4")})[0][2, 1] for _ in range(3)] == [0, -1, -2]

    model = fuse_graph.load(path)
    for carry, cause in [
        (None, "no output named present"),
        ({"nxt": "total"}, 'no output is named "nxt"'),
        ({"y": "total", "next": "total"}, "two outputs"),
    ]:
        with pytest.raises(fuse_graph.Error, match=cause):
            model.stream(carry)


def test_a_decoder_streams_from_the_graphs_in_its_file(tmp_path, log):  # noqa: F811
    source = save(tmp_path / "model.onnx", DECODER, cos=draw(300, 8), sin=draw(300, 8))
    fuse_graph.optimize(source, tmp_path / "model.fb")
    model, qkv = fuse_graph.load(tmp_path / "model.fb"), 4 * draw(1, 200, 128)
    log()
    stream = model.stream()
    steps = [stream.run({"qkv": qkv[:, n : n + 1], "mask": np.ones((1, n + 1), "i8")})[0] for n in range(200)]
    # A prompt goes in chunks, some of which are all padding.
    for length in (64, 65, 130, 200):
        (prompt,) = model.stream().run({"qkv": qkv[:, :length], "mask": np.ones((1, length), "i8")})
        np.testing.assert_allclose(prompt, np.concatenate(steps[:length], 1), atol=1e-5)
    assert "pass fuse" not in log()


def test_a_padded_batch_writes_each_row_after_its_own_last_token(tmp_path):
    model = fuse_graph.load(save(tmp_path / "model.onnx", DECODER, cos=draw(99, 8), sin=draw(99, 8)))
    qkv, together, alone = 4 * draw(2, 9, 128), model.stream(), model.stream()
    mask = np.array([[1] * 6, [1] * 4 + [0] * 2])
    together.run({"qkv": qkv[:, :6], "mask": mask})
    alone.run({"qkv": qkv[1:, :4], "mask": mask[1:, :4]})
    for step in range(6, 9):
        mask = np.pad(mask, [(0, 0), (0, 1)], constant_values=1)
        (both,) = together.run({"qkv": qkv[:, step : step + 1], "mask": mask})
        (want,) = alone.run({"qkv": qkv[1:, step : step + 1], "mask": np.ones((1, step - 1), "i8")})
        np.testing.assert_allclose(both[1:], want, atol=1e-5)
    assert not together.state()["past_key"][1, :, 7:].any()
