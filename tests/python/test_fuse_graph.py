import multiprocessing
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import fuse_graph
from fuse_graph import Port

EXAMPLES = Path(__file__).parents[2] / "examples"
WEIGHTS = np.random.default_rng(0).standard_normal((64, 96), np.float32)


def save(path, graph, **initializers):
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]> g ' + graph)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, name) for name, v in initializers.items())
    onnx.save(model, path)
    return path


def text_model(folder, text, **options):
    (folder / "model.txt").write_text(text)
    return fuse_graph.load(folder / "model.txt", **options)


@pytest.fixture
def dense(tmp_path):
    graph = "(float[rows, 64] x) => (float[rows, 96] y) { p = MatMul(x, w) y = Relu(p) }"
    return save(tmp_path / "dense.onnx", graph, w=WEIGHTS)


def rows(count):
    return np.random.default_rng(count).standard_normal((count, 64), np.float32)


def assert_dense(model, x):
    np.testing.assert_allclose(model.run({"x": x})[0], np.maximum(x @ WEIGHTS, 0), atol=1e-4)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_example_reads_its_digit():
    assert "shows a 7" in python(EXAMPLES / "read_digit.py")


def test_ports_show_what_is_open(dense):
    assert fuse_graph.load(dense).inputs == [Port("x", np.dtype(np.float32), ("rows", 64))]
    assert fuse_graph.load(dense).outputs[0].shape == ("rows", 96)
    assert fuse_graph.load(dense, dims={"rows": 3}).outputs[0].shape == (3, 96)
    assert fuse_graph.load(dense, shapes={"x": (5, 64)}).outputs[0].shape == (5, 96)


def test_each_shape_runs_even_with_the_file_gone(dense):
    model = fuse_graph.load(dense, max_shapes=2)
    dense.unlink()
    for count in (1, 7, 0, 1, 30):
        assert_dense(model, rows(count))


def test_an_input_that_decides_a_shape_is_heeded_on_every_run(tmp_path):
    graph = "(float[6] x, int64[2] shape) => (float[a, b] y) { y = Reshape(x, shape) }"
    model = fuse_graph.load(save(tmp_path / "reshape.onnx", graph), lazy=True)
    shape = np.zeros(2, np.int64)
    for shape[:] in ((2, 3), (3, 2), (2, 3)):
        assert model.run({"x": np.zeros(6, np.float32), "shape": shape})[0].shape == tuple(shape)


def test_every_layout_gives_the_same_result(dense):
    model, x = fuse_graph.load(dense), rows(4)
    misaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    read_only = np.frombuffer(x.tobytes(), np.float32).reshape(x.shape)
    strided = np.repeat(x, 2, axis=1)[:, ::2]
    for form in (
        np.asfortranarray(x),
        x.astype(">f4"),
        x.astype("f8"),
        misaligned,
        read_only,
        strided,
        x.tolist(),
    ):
        np.testing.assert_array_equal(model.run({"x": form})[0], model.run({"x": x})[0])


@pytest.mark.parametrize("dtype", ["bool", "i8", "u16", "i64", "u64", "f16", "bf16", "f64"])
@pytest.mark.parametrize("shape", [(), (3,)])
def test_every_dtype_passes_through(tmp_path, dtype, shape):
    model = text_model(tmp_path, f"input x: {dtype}{list(shape)}\noutput x")
    x = np.ones(shape, model.inputs[0].dtype)
    (y,) = model.run({"x": x})
    np.testing.assert_array_equal(y, x, strict=True)
    assert y.flags.writeable
    assert not np.shares_memory(x, y)


def test_any_nonzero_byte_is_true(tmp_path):
    model = text_model(tmp_path, "input x: bool[4]\noutput cast(x, f32), not(x)")
    numbers, opposites = model.run({"x": np.array([0, 1, 2, 255], np.uint8).view(bool)})
    assert numbers.tolist() == [0, 1, 1, 1]
    assert opposites.tolist() == [True, False, False, False]


def test_numpy_copies_no_dense_array(tmp_path):
    model = text_model(tmp_path, "input x: f32[1000000]\noutput add(x, 1)")
    x = np.zeros(1_000_000, np.float32)
    tracemalloc.start()
    model.run({"x": x})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_outputs_are_chosen_by_name(tmp_path):
    model = text_model(tmp_path, "input x: f32[]\na = add(x, 1)\nb = add(x, 2)\noutput a, b")
    assert model.run({"x": 1.0}, ["b", "a"]) == [3, 2]
    with pytest.raises(fuse_graph.Error, match="no output is named 'c'"):
        model.run({"x": 1.0}, ["c"])
    assert model.run({"x": 1.0}, (name for name in "ba")) == [3, 2]
    with pytest.raises(TypeError, match="a list of names"):
        model.run({"x": 1.0}, "a")
    with pytest.raises(TypeError, match="the inputs come first"):
        model.run(None, {"x": 1.0})


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({}, 'no value is given for input "x"'),
        ({"z": rows(1)}, 'no input is named "z"'),
        ({"x": rows(1)[:, :5]}, r"\[1,5\] does not fit"),
        ({"x": np.zeros((1, 64), np.int32)}, "takes f32"),
        ({"x": ["text"]}, "not supported"),
    ],
)
def test_a_bad_input_raises_and_leaves_the_model_whole(dense, inputs, cause):
    model = fuse_graph.load(dense)
    with pytest.raises(fuse_graph.Error, match=cause):
        model.run(inputs)
    assert_dense(model, rows(1))


def test_a_bad_file_or_option_raises_at_load(dense, tmp_path):
    with pytest.raises(fuse_graph.Error, match=r"absent\.onnx"):
        fuse_graph.load(tmp_path / "absent.onnx")
    with pytest.raises(fuse_graph.Error, match='no symbolic dimension "batch"'):
        fuse_graph.load(dense, dims={"batch": 1})
    with pytest.raises(fuse_graph.Error, match="cannot have size -1"):
        fuse_graph.load(dense, dims={"rows": -1})
    with pytest.raises(fuse_graph.Error, match=r"cannot have shape \[-1,64\]"):
        fuse_graph.load(dense, shapes={"x": (-1, 64)})


def test_an_operator_that_we_lack_raises_at_load_though_shapes_are_open(tmp_path):
    graph = "(float[rows] x) => (float[count] y) { y = TfIdfVectorizer(x) }"
    with pytest.raises(fuse_graph.Error, match="TfIdfVectorizer"):
        fuse_graph.load(save(tmp_path / "words.onnx", graph))


def test_optimize_check_and_explain(tmp_path):
    original, fused = EXAMPLES / "digits.onnx", tmp_path / "digits.fb"
    (summary,) = fuse_graph.optimize(original, fused)
    assert summary.commands_after < summary.commands_before
    assert fuse_graph.check(fused, against=original)
    first = fuse_graph.explain(fused).boundaries[0]
    assert first.bytes > 0
    assert first.code in str(fuse_graph.explain(fused, first.writers[-1]))


def test_bf16_rounds_the_operands_of_a_product(tmp_path):
    source, fused = tmp_path / "sum.txt", tmp_path / "sum.fb"
    source.write_text("input x: f32[1,32]  output matmul(x, f32[32,2]{1})")
    fuse_graph.optimize(source, fused, precision="bf16")
    for model in (fuse_graph.load(fused), fuse_graph.load(source, precision="bf16")):
        assert model.run({"x": np.full((1, 32), 257, np.float32)})[0].tolist() == [[256 * 32] * 2]
    assert fuse_graph.check(source, precision="bf16")
    with pytest.raises(fuse_graph.Error, match="unknown precision"):
        fuse_graph.load(source, precision="f16")


def test_a_list_of_sizes_makes_a_graph_for_each(dense, tmp_path):
    assert len(fuse_graph.optimize(dense, tmp_path / "dense.fb", dims={"rows": [3, 40]})) == 2
    assert fuse_graph.check(tmp_path / "dense.fb", against=dense, dims={"rows": 3})
    assert_dense(fuse_graph.load(tmp_path / "dense.fb"), rows(40))


def test_check_finds_a_difference(tmp_path):
    for number in (1, 2):
        (tmp_path / f"{number}.txt").write_text(f"input x: f32[4]\ny = add(x, {number})\noutput y")
    assert not fuse_graph.check(tmp_path / "1.txt", against=tmp_path / "2.txt", inputs={"x": np.ones(4)})
    with pytest.raises(fuse_graph.Error, match='no input is named "z"'):
        fuse_graph.check(tmp_path / "1.txt", inputs={"z": np.ones(4)})


def test_threads_run_one_model_while_shapes_come_and_go(dense):
    model = fuse_graph.load(dense, max_shapes=2, threads=2)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda turn: assert_dense(model, rows(20 * (1 + turn % 3))), range(60)))


def test_a_run_releases_the_gil(tmp_path):
    model = text_model(tmp_path, "input x: f32[512,512]\noutput matmul(x, x)")
    x, has_run = np.ones((512, 512), np.float32), threading.Event()

    def work():
        for _ in range(20):
            model.run({"x": x})
        has_run.set()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(60)  # Now a thread runs only when the other lets go.
    worker = threading.Thread(target=work)
    worker.start()
    overlaps = not has_run.is_set()
    sys.setswitchinterval(interval)
    worker.join()
    assert overlaps


def test_an_idle_model_takes_no_cpu(dense):
    model = fuse_graph.load(dense, threads=2)
    model.run({"x": rows(500)})
    time.sleep(0.3)  # NumPy's own threads spin for a while.
    start = time.process_time()
    time.sleep(0.2)
    assert time.process_time() - start < 0.01


def test_a_child_runs_old_and_new_shapes_though_forked_during_a_compile(dense):
    model = fuse_graph.load(dense, threads=2)
    assert_dense(model, rows(200))
    inputs = [rows(count) for count in range(1, 12)]
    compiler = threading.Thread(target=lambda: [model.run({"x": x}) for x in inputs])
    compiler.start()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: [assert_dense(model, rows(count)) for count in (200, 99)], daemon=True
    )
    child.start()
    child.join(60)
    compiler.join()
    assert child.exitcode == 0


def test_the_host_keeps_its_environment_and_affinity(dense):
    script = """
import os, subprocess, sys, numpy
state = lambda: (subprocess.check_output("env"), os.sched_getaffinity(0))
before = state()
import fuse_graph
fuse_graph.load(sys.argv[1]).run({"x": numpy.ones((200, 64), "f4")})
print(set(state()[0].splitlines()) ^ set(before[0].splitlines()), state()[1] == before[1])
"""
    assert python("-c", script, dense) == "set() True\n"
