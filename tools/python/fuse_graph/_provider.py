"""The plugin that runs fuse-graph inside ONNX Runtime."""

from pathlib import Path

from fuse_graph import _native


def provider_library() -> str:
    """Returns the path to give to `onnxruntime.register_execution_provider_library`."""
    path = Path(_native.__file__).with_name("libfuse_graph_provider.so")
    if not path.exists():
        raise _native.Error(
            "this build has no plugin for ONNX Runtime, whose headers were not found; "
            "install a wheel from `./dev package`"
        )
    return str(path)
