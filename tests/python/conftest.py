import os

# ONNX Runtime, which some tests compare with, would otherwise send telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
