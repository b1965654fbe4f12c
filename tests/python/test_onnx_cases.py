"""ONNX's own cases, as a loaded model runs them.

The conformance tests give the importer the values of the inputs. A loaded model has none, so an input that
decides a shape becomes a size from the data.
"""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

import fuse_graph

CASES = Path(os.environ.get("FUSE_GRAPH_ONNX_CASES", "/usr/share/libonnx-testdata/data/node"))
LIST = "python_package.txt" if "FUSE_GRAPH_ONNX_CASES" in os.environ else "debian.txt"
MUST_PASS = (
    (Path(__file__).parents[1] / "import/cases/must_pass" / LIST).read_text().replace("node/", "").split()
)


def tensors(name, kind):
    paths = sorted((CASES / name).glob(f"*_0/{kind}_*.pb"), key=lambda path: (len(path.name), path.name))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def may_decide_a_shape(array):
    return array.dtype.kind == "i" and array.ndim <= 1 and array.size <= 8


@pytest.mark.parametrize(
    "name", [name for name in MUST_PASS if any(map(may_decide_a_shape, tensors(name, "input")))]
)
def test_inputs_that_decide_shapes_may_come_late(name):
    session = fuse_graph.InferenceSession(CASES / name / "model.onnx")
    inputs = {
        port.name: array for port, array in zip(session.get_inputs(), tensors(name, "input"), strict=True)
    }
    for got, want in zip(session.run(None, inputs), tensors(name, "output"), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-5, strict=True)
