"""An option has its effect or is refused, in Python's own words, and a check says what it proves."""

import numpy as np
import pytest
from test_fuse_graph import save

import fuse_graph


def test_float32_is_refused_for_a_file_in_bf16(tmp_path):
    source, narrow = tmp_path / "sum.txt", tmp_path / "sum.fb"
    source.write_text("input x: f32[1,32]  output matmul(x, f32[32,2]{1})")
    fuse_graph.optimize(source, narrow, precision="bf16")
    for call in (fuse_graph.load, fuse_graph.check):
        assert call(narrow)
        with pytest.raises(fuse_graph.Error, match='leave out precision="f32"'):
            call(narrow, precision="f32")


def test_messages_about_sizes_name_pythons_options(tmp_path):
    model = save(tmp_path / "neg.onnx", "(float[rows, 2] x) => (float[rows, 2] y) { y = Neg(x) }")
    unranked = save(tmp_path / "unranked.onnx", "(float[] x) => (float[] y) { y = Neg(x) }")
    with pytest.raises(fuse_graph.Error, match=r'give shapes=\{"x": '):
        fuse_graph.explain(unranked)
    with pytest.raises(fuse_graph.Error, match='dims= lists several sizes for "rows", but shapes= fixes'):
        fuse_graph.optimize(model, tmp_path / "neg.fb", dims={"rows": [1, 2]}, shapes={"x": (1, 2)})


def test_an_input_that_decides_a_shape_points_to_lazy(tmp_path):
    graph = "(float[2, 3] x, int64[1] axes) => (float[a, b] y) { y = ReduceSum(x, axes) }"
    with pytest.raises(fuse_graph.Error, match="give lazy=True"):
        fuse_graph.load(save(tmp_path / "sum.onnx", graph))


def test_a_check_that_proves_nothing_is_false_but_no_failure(tmp_path):
    for name in ("abs", "neg"):
        (tmp_path / f"{name}.txt").write_text(f"input x: f32[4]  output {name}(x)")

    def outcome(against, x):
        report = fuse_graph.check(tmp_path / "abs.txt", against=tmp_path / against, inputs={"x": x})
        assert "--" not in str(report)
        return bool(report), report.inconclusive

    assert outcome("abs.txt", np.arange(4.0)) == (True, False)
    assert outcome("abs.txt", np.zeros(4)) == (False, True)
    assert outcome("neg.txt", np.arange(4.0)) == (False, False)


def test_nothing_is_logged_unless_asked_for(tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("FUSE_GRAPH_CACHE", "off")
    source = tmp_path / "sum.txt"
    source.write_text("input x: f32[1,32]  output matmul(x, f32[32,2]{1})")
    fuse_graph.load(source)
    assert capfd.readouterr() == ("", "")
    fuse_graph.set_log_level("info")
    try:
        fuse_graph.load(source, threads=3)
    finally:
        fuse_graph.set_log_level("quiet")
    assert "on up to 3 threads" in capfd.readouterr().err
    with pytest.raises(fuse_graph.Error, match='unknown log level "loud"'):
        fuse_graph.set_log_level("loud")
