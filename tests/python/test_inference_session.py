"""ONNX Runtime's calls, beside ONNX Runtime itself."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from test_fuse_graph import WEIGHTS, rows, save

import fuse_graph

GRAPH = """(float[rows, 64] x, int32[?] n, bool[2] b, double d)
  => (float[rows, 96] y, int32[?] m, bool[2] c, double e) {
  y = MatMul(x, w) m = Neg(n) c = Not(b) e = Neg(d) }"""
FEED = {"x": rows(3), "n": [1, 2], "b": [True, False], "d": np.array(0.5)}


@pytest.fixture
def path(tmp_path):
    model = onnx.load(save(tmp_path / "model.onnx", GRAPH, w=WEIGHTS))
    model.producer_name, model.doc_string, model.model_version = "tests", "Four outputs.", 7
    onnx.helper.set_model_props(model, {"character": "a\n字\n", "": "no key"})
    onnx.save(model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def description(session):
    fields = (
        "producer_name",
        "graph_name",
        "domain",
        "description",
        "graph_description",
        "version",
        "custom_metadata_map",
    )
    ports = [(port.name, port.type, port.shape) for port in (*session.get_inputs(), *session.get_outputs())]
    return ports, [getattr(session.get_modelmeta(), field) for field in fields]


def as_graph_file(path):
    fuse_graph.optimize(path, path.with_suffix(".fb"))
    return path.with_suffix(".fb")


@pytest.mark.parametrize(
    "form", [Path, str, Path.read_bytes, lambda path: path.rename(path.with_suffix("")), as_graph_file]
)
def test_the_same_code_gives_the_same_answers(path, form):
    theirs = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    ours = fuse_graph.InferenceSession(form(path), providers=["CPUExecutionProvider"])
    assert description(ours) == description(theirs)
    assert ours.get_providers() == theirs.get_providers()
    for names in (None, [], ["m", "y"]):
        for got, want in zip(ours.run(names, FEED), theirs.run(names, FEED), strict=True):
            np.testing.assert_allclose(got, want, atol=1e-4, strict=True)


def test_a_model_with_no_metadata_has_the_same_defaults(tmp_path):
    path = save(tmp_path / "model.onnx", GRAPH, w=WEIGHTS)
    assert description(fuse_graph.InferenceSession(path)) == description(onnxruntime.InferenceSession(path))


def test_an_input_that_is_needed_at_compile_time_needs_no_option(tmp_path):
    path = save(
        tmp_path / "m.onnx", "(float[2, 3] x, int64[1] axes) => (float[a, b] y) { y = ReduceSum(x, axes) }"
    )
    session = fuse_graph.InferenceSession(path)
    assert session.run(None, {"x": np.ones((2, 3), "f4"), "axes": [1]})[0].tolist() == [[3], [3]]


def options_with(**attributes):
    options = fuse_graph.SessionOptions()
    for name, value in attributes.items():
        setattr(options, name, value)
    return options


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("spinning", ["0", "1"])
def test_the_number_of_threads_is_honoured(path, threads, spinning):
    options = options_with(intra_op_num_threads=threads)
    options.add_session_config_entry("session.intra_op.allow_spinning", spinning)
    session = fuse_graph.InferenceSession(path, options)
    x = rows(4000)
    np.testing.assert_allclose(session.run(["y"], FEED | {"x": x})[0], x @ WEIGHTS, atol=1e-4)
    assert session.model.profile(FEED, runs=1).threads == threads


def test_a_dimension_can_be_fixed(path):
    options = fuse_graph.SessionOptions()
    options.add_free_dimension_override_by_name("rows", 3)
    assert fuse_graph.InferenceSession(path, options).get_inputs()[0].shape == [3, 64]


def test_the_lowest_level_of_optimization_keeps_the_models_own_arithmetic(tmp_path):
    graph = "(float[40, 64] x) => (float[40, 96] y) { p = MatMul(x, w) y = Mul(p, s) }"
    scales = rows(2).ravel()[:96]
    path = save(tmp_path / "scaled.onnx", graph, w=WEIGHTS, s=scales)
    # Each row selects one weight, so only the order of the two multiplications can change the result.
    x = np.eye(40, 64, dtype="f4") * np.float32(1.1)
    options = options_with(graph_optimization_level=fuse_graph.GraphOptimizationLevel.ORT_DISABLE_ALL)
    want = np.float32(1.1) * WEIGHTS[:40] * scales
    np.testing.assert_array_equal(fuse_graph.InferenceSession(path, options).run(None, {"x": x})[0], want)
    assert not np.array_equal(fuse_graph.InferenceSession(path).run(None, {"x": x})[0], want)


def test_what_cannot_be_honoured_is_refused(path):
    for name, value in (("enable_profiling", True), ("optimized_model_filepath", "out.onnx")):
        with pytest.raises(fuse_graph.Error, match=name):
            fuse_graph.InferenceSession(path, options_with(**{name: value}))
    with pytest.raises(AttributeError, match="use_per_session_threads"):
        options_with(use_per_session_threads=False)
    with pytest.raises(fuse_graph.Error, match="set_denormal_as_zero"):
        fuse_graph.SessionOptions().add_session_config_entry("session.set_denormal_as_zero", "1")
    with pytest.raises(AttributeError, match="terminate"):
        fuse_graph.RunOptions().terminate = True
    with pytest.raises(fuse_graph.Error, match="no option 'speed'"):
        fuse_graph.InferenceSession(path, providers=[("FuseGraphExecutionProvider", {"speed": 1})])


def test_a_missing_provider_is_a_warning(path):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = fuse_graph.InferenceSession(
            path, providers=["CUDAExecutionProvider", "CPUExecutionProvider"]
        )
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_our_provider_takes_a_precision(path):
    session = fuse_graph.InferenceSession(path, None, ["FuseGraphExecutionProvider"], [{"precision": "bf16"}])
    feed = FEED | {"x": rows(40)}
    np.testing.assert_array_equal(
        session.run(["y"], feed)[0], fuse_graph.load(path, precision="bf16").run(feed)[0]
    )
    assert not np.array_equal(session.run(["y"], feed)[0], fuse_graph.load(path).run(feed)[0])
