#!/usr/bin/env bash
# check_wheel.sh WHEEL: installs the wheel in a new environment, and uses its command, its module and its plugin.
set -euo pipefail
wheel=$(realpath "$1")
source=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
export FUSE_GRAPH_CACHE=off ORT_DISABLE_TELEMETRY=1

(($(stat -c %s "$wheel") < 30000000))
python3 -m venv venv
venv/bin/pip install --quiet --constraint "$source/tools/python/requirements.txt" "$wheel" onnxruntime

# All that it takes from the system, NumPy takes too.
libraries=$(ldd venv/lib/python*/site-packages/fuse_graph/{fuse-graph,*.so} | awk '/=>/ && !/site-packages/ { print $1 }')
if grep -vE '^lib(c|m|gcc_s|stdc\+\+|z)\.so' <<<"$libraries"; then exit 1; fi

venv/bin/fuse-graph "$source/examples/digits.onnx" -o digits.fb
venv/bin/fuse-graph check digits.fb --against "$source/examples/digits.onnx"
venv/bin/python "$source/examples/read_digit.py" | grep "shows a 7"
venv/bin/python - "$source/examples/digits.onnx" <<'PYTHON'
import sys
import fuse_graph, numpy, onnxruntime

onnxruntime.register_execution_provider_library("fuse-graph", fuse_graph.provider_library())
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
options.add_provider("FuseGraphExecutionProvider", {})
plugin, own = onnxruntime.InferenceSession(sys.argv[1], options), fuse_graph.InferenceSession("digits.fb")
inputs = {port.name: numpy.ones(port.shape, "f4") for port in own.get_inputs()}
numpy.testing.assert_allclose(plugin.run(None, inputs)[0], own.run(None, inputs)[0], atol=1e-5)
PYTHON
