"""Narrowing a float model's weights, and storing each weight once."""

import numpy as np
import pytest
from test_fuse_graph import save

import fuse_graph

RANDOM = np.random.default_rng(0)
TABLE = RANDOM.standard_normal((1001, 256), np.float32)
HIDDEN = RANDOM.standard_normal((256, 256), np.float32) / 16
TIED = """(int64[n] ids) => (float[n, 256] rows, float[n, 1001] logits) {
    rows = Gather(table, ids)
    product = MatMul(rows, hidden)
    inner = Tanh(product)
    logits = MatMul(inner, head) }"""
IDS = np.array([0, 63, 64, 959, 960, 1000, -1, -1001])


def distance(got, want):
    return np.linalg.norm(got - want) / np.linalg.norm(want)


@pytest.fixture
def tied(tmp_path):
    return save(tmp_path / "model.onnx", TIED, table=TABLE, hidden=HIDDEN, head=TABLE.T.copy())


@pytest.mark.parametrize(
    ("options", "bits", "least", "most"),
    [
        ({}, (32, 32), 0, 1e-6),
        ({"weights": "f16"}, (16, 16), 1e-4, 5e-4),
        ({"weights": "int8"}, (8.5, 8.5), 1e-3, 0.01),
        ({"precision": "int8"}, (8.5, 8.5), 0.01, 0.015),
        ({"weights": "int4"}, (8.5, 4.5), 0.05, 0.1),
        ({"weights": "int4", "precision": "int8"}, (8.5, 4.5), 0.05, 0.1),
    ],
)
def test_an_open_file_holds_tied_weights_once_and_takes_any_size(tied, options, bits, least, most):
    path = tied.with_suffix(".fb")
    fuse_graph.optimize(tied, path, ranges={"n": (2, 16)}, **options)
    assert 0 < path.stat().st_size - (TABLE.size * bits[0] + HIDDEN.size * bits[1]) / 8 < 40_000
    direct = fuse_graph.load(tied, **options).run({"ids": IDS})
    tied.unlink()

    model = fuse_graph.load(path)
    rows, logits = model.run({"ids": IDS})
    assert distance(rows, TABLE[IDS]) <= min(most, 0.006)
    assert least <= distance(logits, np.tanh(TABLE[IDS] @ HIDDEN) @ TABLE.T) <= most
    np.testing.assert_array_equal(logits, direct[1])
    # This size needs a graph from the source, whose weights are unpacked for it.
    more_rows, more_logits = model.run({"ids": np.tile(IDS, 5)})
    np.testing.assert_array_equal(more_rows[:8], rows)
    assert distance(more_logits[:8], logits) < 1e-6
    for index in (1001, -1002):
        with pytest.raises(fuse_graph.Error, match="out of range"):
            model.run({"ids": np.array([1, index])})


def test_a_file_may_be_optimized_again_for_another_cpu(tied):
    first, second = tied.with_name("first.fb"), tied.with_name("second.fb")
    fuse_graph.optimize(tied, first, weights="int4", cpu="avx512")
    fuse_graph.optimize(first, second, ranges={"n": (2, 16)}, cpu="avx2")
    assert second.stat().st_size < first.stat().st_size
    for ids in (IDS, np.tile(IDS, 5)):
        got, want = (fuse_graph.load(path).run({"ids": ids})[1] for path in (second, first))
        assert distance(got, want) < 1e-6


def test_check_reports_what_narrowing_cost_and_still_tells_models_apart(tied):
    path = tied.with_suffix(".fb")
    fuse_graph.optimize(tied, path, precision="int8")
    report = fuse_graph.check(path, against=tied, inputs={"ids": IDS})
    assert report
    assert "are 1.1% of the output" in str(report).split(tied.name)[-1]

    other = save(
        tied.with_name("other.onnx"), TIED, table=TABLE, hidden=HIDDEN[::-1].copy(), head=TABLE.T.copy()
    )
    assert "FAILED" in str(fuse_graph.check(path, against=other, inputs={"ids": IDS}))


@pytest.mark.parametrize("weights", ["f16", "int8", "int4"])
def test_weights_that_the_form_cannot_hold_stay_as_they_are(tmp_path, weights):
    huge, x = HIDDEN.copy(), np.eye(256, dtype="f4")
    huge[3, 5] = 3e38
    odd = np.resize(HIDDEN, (250, 300)) * (1e6 if weights == "f16" else 1)
    graph = """(float[256, 256] x, float[2, 250] z) => (float[256, 256] y, float[2, 300] w) {
        y = MatMul(x, huge)
        w = MatMul(z, odd) }"""
    model = fuse_graph.load(save(tmp_path / "model.onnx", graph, huge=huge, odd=odd), weights=weights)
    y, w = model.run({"x": x, "z": x[:2, :250]})
    np.testing.assert_array_equal(y, huge)
    np.testing.assert_array_equal(w, odd[:2])


def test_weights_inside_a_branch_and_behind_a_transpose_are_narrowed(tmp_path):
    graph = """(float[2, 256] x, bool flag) => (float[2, 256] y) {
        y = If<
            then_branch = a () => (float[2, 256] p) { g = Gemm<transB = 1>(x, w) p = Relu(g) },
            else_branch = b () => (float[2, 256] q) { t = Transpose(w) m = MatMul(x, t) q = Relu(m) }
        >(flag) }"""
    model = fuse_graph.load(save(tmp_path / "model.onnx", graph, w=HIDDEN), weights="int4")
    first, second = (model.run({"x": TABLE[:2], "flag": np.array(flag)})[0] for flag in (True, False))
    assert 0.03 < distance(first, np.maximum(TABLE[:2] @ HIDDEN.T, 0)) < 0.1
    assert distance(second, first) < 1e-6


def test_options_that_cannot_be_honoured_are_refused(tied):
    fuse_graph.optimize(tied, tied.with_suffix(".fb"))
    with pytest.raises(fuse_graph.Error, match="weights= is only for ONNX models"):
        fuse_graph.load(tied.with_suffix(".fb"), weights="int8")
    with pytest.raises(fuse_graph.Error, match="fused already"):
        fuse_graph.load(tied.with_suffix(".fb"), precision="int8").run({"ids": IDS})
    with pytest.raises(fuse_graph.Error, match="do not go with"):
        fuse_graph.load(tied, weights="int4", precision="bf16")
    with pytest.raises(fuse_graph.Error, match="give f16, int8 or int4"):
        fuse_graph.load(tied, weights="int2")


def test_narrowing_keeps_to_the_limit_on_threads(tied, capfd):
    fuse_graph.set_log_level("info")
    try:
        fuse_graph.load(tied, weights="int8", threads=1)
    finally:
        fuse_graph.set_log_level("quiet")
    assert "narrowing the weights on up to 1 thread" in capfd.readouterr().err
