"""What a loaded model needs of its files, and which files a job may write."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from test_fuse_graph import python, save

import fuse_graph

MNN_MODELS = Path(__file__).parents[1] / "mnn" / "models"


def save_external(folder, rows, width=64):
    graph = f"(float[{rows}, {width}] x) => (float[{rows}, {width}] y) {{ p = MatMul(x, w) y = Add(p, b) }}"
    draw = np.random.default_rng(0).standard_normal
    path = save(folder / "model.onnx", graph, w=draw((width, width), "f4"), b=draw(width, "f4"))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights", size_threshold=0)
    return path


def save_fused(folder, width=64):
    fuse_graph.optimize(save_external(folder, 2, width), folder / "model.fb")
    return folder / "model.fb"


def copy_mnn(folder):
    shutil.copy(MNN_MODELS / "convolutional_external.mnn.weight", folder / "model.mnn.weight")
    return shutil.copy(MNN_MODELS / "convolutional_external.mnn", folder / "model.mnn")


def run(model):
    shapes = {port: [2 if isinstance(size, str) else size for size in port.shape] for port in model.inputs}
    return model.run({port.name: np.ones(shape, port.dtype) for port, shape in shapes.items()})[0]


@pytest.mark.parametrize(
    "make",
    [
        save_fused,
        copy_mnn,
        lambda folder: save_external(folder, 2),
        lambda folder: save_external(folder, "rows"),
    ],
    ids=["fb", "mnn", "onnx", "open onnx"],
)
@pytest.mark.parametrize("lazy", [False, True])
def test_writing_into_loaded_files_changes_nothing(tmp_path, make, lazy):
    path = make(tmp_path)
    want = run(fuse_graph.load(path))
    model = fuse_graph.load(path, lazy=lazy)
    for file in tmp_path.iterdir():
        file.write_bytes(bytes(file.stat().st_size))
    np.testing.assert_array_equal(run(model), want)


def test_mapping_is_an_option(tmp_path):
    path = save_fused(tmp_path)
    read = fuse_graph.load(path)
    assert str(path) not in Path("/proc/self/maps").read_text()
    mapped = fuse_graph.load(path, map=True)
    assert str(path) in Path("/proc/self/maps").read_text()
    np.testing.assert_array_equal(run(mapped), run(read))


def test_read_weights_are_in_memory_once(tmp_path):
    script = """
import re, sys, fuse_graph
private = lambda: int(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
before = private()
model = fuse_graph.load(sys.argv[1])
print(private() - before)
"""
    for path in (save_fused(tmp_path, 4096), tmp_path / "model.onnx"):
        assert int(python("-c", script, path)) < 1.5 * (tmp_path / "weights").stat().st_size


def test_optimize_keeps_the_weights_that_it_reads(tmp_path):
    path = save_external(tmp_path, 2)
    before = (tmp_path / "weights").read_bytes()
    with pytest.raises(fuse_graph.Error, match="would be lost"):
        fuse_graph.optimize(path, tmp_path / "weights")
    assert (tmp_path / "weights").read_bytes() == before
