"""The plugin, inside the stock onnxruntime package."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from test_fuse_graph import WEIGHTS, rows

import fuse_graph

NAME = "FuseGraphExecutionProvider"
HEADER = '<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 3]> g '


@pytest.fixture(scope="module", autouse=True)
def registered():
    try:
        library = fuse_graph.provider_library()
    except fuse_graph.Error:
        if os.environ.get("FUSE_GRAPH_NEEDS_PROVIDER"):
            raise
        pytest.skip("the plugin is not built")
    ort.register_execution_provider_library(NAME, library)
    yield
    ort.unregister_execution_provider_library(NAME)


def model_of(graph, **initializers):
    model = onnx.parser.parse_model(HEADER + graph)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, name) for name, v in initializers.items())
    return model.SerializeToString()


def session_of(model, threads=2, **provider_options):
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    options.add_provider_for_devices([d for d in ort.get_ep_devices() if d.ep_name == NAME], provider_options)
    return ort.InferenceSession(model, options, enable_fallback=0)


def parts_of(session):
    """The operators of each part that the plugin took."""
    parts = [part for part in session.get_provider_graph_assignment_info() if part.ep_name == NAME]
    return sorted(sorted(node.op_type for node in part.get_nodes()) for part in parts)


def assert_same(model, session, *feeds):
    plain = ort.InferenceSession(model, providers=["CPUExecutionProvider"])
    for feed in feeds:
        for got, want in zip(session.run(None, feed), plain.run(None, feed), strict=True):
            if isinstance(want, np.ndarray) and want.dtype.kind == "f":
                np.testing.assert_allclose(got, want, atol=1e-4, strict=True)
            else:
                np.testing.assert_equal(got, want)


DENSE = model_of("(float[n, 64] x) => (float[n, 96] y) { p = MatMul(x, w) y = Relu(p) }", w=WEIGHTS)


@pytest.fixture(autouse=True)
def nothing_is_handed_back_unawares(capfd):
    yield
    assert "hands a part" not in capfd.readouterr().err


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_model_runs_whole_at_any_size_with_the_bits_of_our_own_interface(threads):
    session = session_of(DENSE, threads)
    assert parts_of(session) == [["MatMul", "Relu"]]
    for count in (1, 0, 7, 3000):
        (want,) = fuse_graph.load(DENSE).run({"x": rows(count)})
        np.testing.assert_array_equal(session.run(None, {"x": rows(count)})[0], want, strict=True)


def test_it_starts_no_threads_of_its_own():
    def threads_of(make):
        before = len(list(Path("/proc/self/task").iterdir()))
        session = make()
        session.run(None, {"x": rows(3000)})
        return len(list(Path("/proc/self/task").iterdir())) - before

    assert threads_of(lambda: session_of(DENSE, threads=1)) == 0
    assert threads_of(lambda: session_of(DENSE, threads=3)) == 2


def test_runs_on_many_threads_share_a_session():
    session = session_of(DENSE)
    counts = [2000 + count for count in range(8)] * 20
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda count: session.run(None, {"x": rows(count)})[0], counts))
    for count, y in zip(counts, results, strict=True):
        np.testing.assert_allclose(y, np.maximum(rows(count) @ WEIGHTS, 0), atol=1e-4)


def test_a_foreign_node_splits_the_model_and_shapes_stay_with_their_reader():
    model = model_of(
        """(float[n, 64] x) => (float[n, 96] y, float[n, 96] p) {
          p = MatMul(x, w)
          s = Shape(p)
          b = ai.onnx.ml.Binarizer<threshold = 0.5>(p)
          r = Reshape(b, s)
          y = Add(r, p) }""",
        w=WEIGHTS,
    )
    session = session_of(model)
    assert parts_of(session) == [["Add", "Reshape", "Shape"], ["MatMul"]]
    assert_same(model, session, {"x": rows(3)}, {"x": rows(200)})


def test_a_forest_with_labels_of_text_and_a_map_runs():
    model = model_of(
        """(float[n, 64] x) => (string[n] label, seq(map(string, float)) scores) {
          a = Abs(x)
          label, p = ai.onnx.ml.TreeEnsembleClassifier<
            classlabels_strings = ["small", "large", "other"], nodes_treeids = [0, 0, 0],
            nodes_nodeids = [0, 1, 2], nodes_featureids = [0, 0, 0],
            nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [0.7, 0.0, 0.0],
            nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], class_treeids = [0, 0],
            class_nodeids = [1, 2], class_ids = [0, 1], class_weights = [1.0, 1.0]>(a)
          scores = ai.onnx.ml.ZipMap<classlabels_strings = ["small", "large", "other"]>(p) }"""
    )
    session = session_of(model)
    assert parts_of(session) == [["Abs"]]
    assert_same(model, session, {"x": rows(20)})


def test_an_initializer_that_is_overridden_is_heeded():
    model = model_of("(float[n, 64] x, float[64, 96] w) => (float[n, 96] y) { y = MatMul(x, w) }", w=WEIGHTS)
    session = session_of(model)
    assert parts_of(session) == [["MatMul"]]
    assert_same(model, session, {"x": rows(3)}, {"x": rows(3), "w": -WEIGHTS})


def test_a_branch_is_taken_whole_with_the_weights_that_it_reads():
    model = model_of(
        """(float[n, 64] x, bool c) => (float[n, 96] y) {
          y = If(c) <then_branch = a () => (float[n, 96] t) { t = MatMul(x, w) },
                     else_branch = b () => (float[n, 96] e) { m = Neg(x) e = MatMul(m, w) }> }""",
        w=WEIGHTS,
    )
    session = session_of(model)
    assert parts_of(session) == [["If"]]
    assert_same(model, session, *({"x": rows(5), "c": np.array(c)} for c in (True, False)))


def test_sizes_from_the_data_reach_the_host():
    model = model_of("(float[n, 64] x) => (int64[2, k] y) { r = Relu(x) y = NonZero(r) }")
    assert_same(model, session_of(model), {"x": rows(5)}, {"x": np.zeros((5, 64), "f4")}, {"x": rows(900)})


# The specification and ONNX Runtime give this node outputs of different sizes, so the importer refuses it.
AMBIGUOUS = """(float[{}, 1, 4] x) => (float[n, 1, m] y) {{
  a = Abs(x)
  y = MaxPool<kernel_shape = [3], strides = [2], ceil_mode = 1, auto_pad = "VALID">(a) }}"""


def test_a_node_that_is_refused_for_an_attribute_is_left_to_the_host():
    model = model_of(AMBIGUOUS.format(2))
    session = session_of(model)
    assert parts_of(session) == [["Abs"]]
    assert_same(model, session, {"x": rows(2)[:, None, :4]})


def test_a_part_that_is_refused_only_when_it_runs_is_handed_back(capfd):
    model = model_of(AMBIGUOUS.format("n"))
    assert_same(model, session_of(model), *({"x": rows(n)[:, None, :4]} for n in (2, 3)))
    assert capfd.readouterr().err.count("hands a part") == 1


def test_bad_inputs_are_an_error_that_does_not_last():
    model = model_of("(int64[n] i) => (float[n, 96] y) { y = Gather(w, i) }", w=WEIGHTS)
    session = session_of(model)
    with pytest.raises(Exception, match=r"out of (range|data bounds)"):
        session.run(None, {"i": np.array([1, 64])})
    assert_same(model, session, {"i": np.array([1, 63])})


def test_options_are_honoured_or_refused():
    x = {"x": rows(40)}
    (want,) = fuse_graph.load(DENSE, precision="bf16").run(x)
    assert not np.array_equal(want, fuse_graph.load(DENSE).run(x)[0])
    np.testing.assert_array_equal(session_of(DENSE, precision="bf16").run(None, x)[0], want)
    with pytest.raises(Exception, match='no option "speed"'):
        session_of(DENSE, speed="high")
