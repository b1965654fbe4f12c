"""Fuses, compiles and runs neural networks on the CPU.

    model = fuse_graph.load("model.onnx")
    outputs = model.run({"x": array})

It also has ONNX Runtime's calls, so that `import fuse_graph as ort` runs code that was written for those.

Bad, unsupported or unreadable input raises Error. InternalError is a fault in fuse-graph itself.
"""

from fuse_graph import _native
from fuse_graph._inference_session import (
    InferenceSession,
    ModelMetadata,
    NodeArg,
    disable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from fuse_graph._jobs import (
    Boundary,
    CheckReport,
    Explanation,
    Summary,
    check,
    explain,
    export,
    optimize,
    report,
)
from fuse_graph._log import set_log_level
from fuse_graph._model import Model, Port, Profile, StepProfile, Stream, load
from fuse_graph._native import Error, InternalError
from fuse_graph._provider import provider_library
from fuse_graph._session_options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)

__version__ = _native.version

__all__ = [
    "Boundary",
    "CheckReport",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "Explanation",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InternalError",
    "Model",
    "ModelMetadata",
    "NodeArg",
    "Port",
    "Profile",
    "RunOptions",
    "SessionOptions",
    "StepProfile",
    "Stream",
    "Summary",
    "check",
    "disable_telemetry_events",
    "explain",
    "export",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "load",
    "optimize",
    "provider_library",
    "report",
    "set_default_logger_severity",
    "set_log_level",
]
