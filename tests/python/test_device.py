"""The option `device`, on the first OpenCL device."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from test_fuse_graph import WEIGHTS, rows, save
from test_open_sizes import draw, optimized
from test_streams import CACHED, GOOD, last_of

import fuse_graph


@pytest.fixture
def dense(tmp_path):
    graph = "(float[rows, 64] x) => (float[rows, 96] y) { p = MatMul(x, w) y = Relu(p) }"
    return save(tmp_path / "dense.onnx", graph, w=WEIGHTS)


def test_one_model_takes_any_size_from_any_thread(dense):
    model = fuse_graph.load(dense, device="opencl")
    inputs = [rows(count) for count in (3, 1, 40, 7, 0, 33)] * 4
    with ThreadPoolExecutor(3) as pool:
        for x, (y,) in zip(inputs, pool.map(lambda x: model.run({"x": x}), inputs), strict=True):
            np.testing.assert_allclose(y, np.maximum(x @ WEIGHTS, 0), atol=1e-4)


def test_a_profile_and_a_pickle_keep_the_device(dense):
    model = pickle.loads(pickle.dumps(fuse_graph.load(dense, dims={"rows": 3}, device="opencl:0")))
    assert model.profile({"x": rows(3)}, runs=2).device
    assert fuse_graph.load(dense, dims={"rows": 3}).profile({"x": rows(3)}, runs=2).device is None


def test_a_stream_carries_its_cache_and_outlasts_a_fault(tmp_path):
    stream = fuse_graph.load(optimized(tmp_path, CACHED.format("float", "0, 1, 2")), device="opencl").stream()
    keys = 4 * draw(1, 2, 6, 8)
    for end in range(1, 7):
        inputs = {"x": keys[:, :, end - 1 : end], "token": GOOD}
        with pytest.raises(fuse_graph.Error, match="out of range"):
            stream.run(inputs | {"token": GOOD + 3})
        np.testing.assert_allclose(stream.run(inputs)[0], last_of(keys[:, :, :end]), atol=1e-5)
    np.testing.assert_array_equal(stream.state()["past_key"], keys)


def test_a_check_runs_there_and_a_missing_device_is_refused(dense):
    assert fuse_graph.check(dense, dims={"rows": 5}, device="opencl")
    for call in (fuse_graph.load, fuse_graph.check):
        with pytest.raises(fuse_graph.Error, match="there is no device opencl:99; opencl:0 is"):
            call(dense, device="opencl:99")
