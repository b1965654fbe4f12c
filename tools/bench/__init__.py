"""Compares fuse-graph with ONNX Runtime, OpenVINO and MNN, for `./dev bench` and `./dev verify`."""

import os

# These libraries report usage to their makers, unless told not to before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
