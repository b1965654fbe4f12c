"""Fuses, compiles and runs neural networks on the CPU.

    model = fuse_graph.load("model.onnx")
    outputs = model.run({"x": array})

Bad, unsupported or unreadable input raises Error. InternalError is a fault in fuse-graph itself.
"""

from fuse_graph import _native
from fuse_graph._jobs import Boundary, CheckReport, Explanation, Summary, check, explain, optimize
from fuse_graph._log import set_log_level
from fuse_graph._model import Model, Port, Stream, load
from fuse_graph._native import Error, InternalError

__version__ = _native.version

__all__ = [
    "Boundary",
    "CheckReport",
    "Error",
    "Explanation",
    "InternalError",
    "Model",
    "Port",
    "Stream",
    "Summary",
    "check",
    "explain",
    "load",
    "optimize",
    "set_log_level",
]
